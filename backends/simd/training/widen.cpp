// <ckernel/blocks.h> describes the blocks. A vector takes one byte of a block into each lane, and so lies
// within one half of a run.
#include "simd/training/widen.hpp"

#include <cstring>

#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

constexpr int half_run = CK_RUN_LENGTH / 2;
static_assert(half_run % lanes == 0);

template <class Number>
Number stored_number(const uint8_t* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

Vec stored_factor(const uint8_t* bytes) { return low_fp16(Words{} + stored_number<uint16_t>(bytes)); }
Vec splat_whole(int number) { return to_floats(Words{} + static_cast<uint32_t>(number)); }

/// `values(i)` gives those from i on.
[[gnu::always_inline]] inline void store_widened_run(float* out, const auto& values) {
  unrolled<CK_RUN_LENGTH / lanes>([&](int v) { store(out + v * lanes, values(v * lanes)); });
}

template <ck_dtype Dtype>
void widen_block_of_32(const uint8_t* block, int /*run*/, float* out) {
  static constexpr int8_t places[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Vec scale = stored_factor(block);
  const uint8_t* const nibbles = block + (Dtype == CK_Q5_0 ? 6 : 2);
  store_widened_run(out, [&](int i) {
    if (Dtype == CK_Q8_0) return to_floats(load_bytes(block + 2 + i)) * scale;
    const Words low = load_bytes(nibbles + i % half_run) >> (i / half_run * 4) & 15;
    if (Dtype == CK_Q4_0) return to_floats(low - 8) * scale;
    const Words fifth = (Words{} + stored_number<uint32_t>(block + 2)) >> (load_bytes(places) + i) & 1;
    return to_floats((low | fifth << 4) - 16) * scale;
  });
}

template <ck_dtype Dtype>
void widen_run_with_minimum(const uint8_t* block, int run, float* out) {
  const uint8_t* const six = block + 4 + run % 4;
  const int sub_scale = run < 4 ? six[0] & 63 : (six[0] >> 6 << 4) | (six[8] & 15);
  const int sub_minimum = run < 4 ? six[4] & 63 : (six[4] >> 6 << 4) | (six[8] >> 4);
  const Vec scale = stored_factor(block) * splat_whole(sub_scale);
  const Vec offset = stored_factor(block + 2) * splat_whole(-sub_minimum);
  const uint8_t* const nibbles = block + (Dtype == CK_Q5_K ? 48 : 16) + run / 2 * CK_RUN_LENGTH;
  store_widened_run(out, [&](int i) {
    Words codes = load_bytes(nibbles + i) >> (run % 2 * 4) & 15;
    if (Dtype == CK_Q5_K) codes |= (load_bytes(block + 16 + i) >> run & 1) << 4;
    return fma(to_floats(codes), scale, offset);
  });
}

void widen_q6_k_run(const uint8_t* block, int run, float* out) {
  const uint8_t* const nibbles = block + run / 4 * 64 + run % 2 * 32;
  const uint8_t* const top_bits = block + 128 + run / 4 * 32;
  const Vec factor = stored_factor(block + 208);
  store_widened_run(out, [&](int i) {
    const Words low = load_bytes(nibbles + i) >> (run % 4 / 2 * 4) & 15;
    const Words high = load_bytes(top_bits + i) >> (run % 4 * 2) & 3;
    const Vec scale = factor * splat_whole(stored_number<int8_t>(block + 192 + 2 * run + i / half_run));
    return to_floats((low | high << 4) - 32) * scale;
  });
}

template <ck_dtype Dtype, void (*widen_run)(const uint8_t*, int, float*)>
[[gnu::flatten]] void widen_runs(const void* __restrict stored, int64_t first, int64_t count,
                                 float* __restrict out) {
  const int64_t block_runs = ck_block_elements(Dtype) / CK_RUN_LENGTH;
  const int64_t end = (first + count) / CK_RUN_LENGTH;
  for (int64_t run = first / CK_RUN_LENGTH; run < end;) {
    const uint8_t* const block =
        static_cast<const uint8_t*>(stored) + run / block_runs * ck_block_bytes(Dtype);
    // In a whole block every shift is a constant.
    if (block_runs == 8 && run % 8 == 0 && run + 8 <= end) {
      unrolled<8>([&](int i) { widen_run(block, i, out + i * CK_RUN_LENGTH); });
      run += 8;
      out += 8 * CK_RUN_LENGTH;
    } else {
      widen_run(block, static_cast<int>(run++ % block_runs), out);
      out += CK_RUN_LENGTH;
    }
  }
}

void widen_fp16_row(const uint16_t* from, int64_t count, float* out) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) store(out + i, load_fp16(from + i));
  for (; i < count; ++i) out[i] = ck_fp16_to_fp32(from[i]);
}

}  // namespace

void widen_row(ck_dtype dtype, const void* stored, int64_t first, int64_t count, float* out) {
  switch (dtype) {
    case CK_FP16:
      return widen_fp16_row(static_cast<const uint16_t*>(stored) + first, count, out);
    case CK_Q8_0:
      return widen_runs<CK_Q8_0, widen_block_of_32<CK_Q8_0>>(stored, first, count, out);
    case CK_Q4_0:
      return widen_runs<CK_Q4_0, widen_block_of_32<CK_Q4_0>>(stored, first, count, out);
    case CK_Q5_0:
      return widen_runs<CK_Q5_0, widen_block_of_32<CK_Q5_0>>(stored, first, count, out);
    case CK_Q4_K:
      return widen_runs<CK_Q4_K, widen_run_with_minimum<CK_Q4_K>>(stored, first, count, out);
    case CK_Q5_K:
      return widen_runs<CK_Q5_K, widen_run_with_minimum<CK_Q5_K>>(stored, first, count, out);
    case CK_Q6_K:
      return widen_runs<CK_Q6_K, widen_q6_k_run>(stored, first, count, out);
    default:
      for (int64_t i = 0; i < count; i += CK_RUN_LENGTH)
        ck_decode_run(dtype, stored, (first + i) / CK_RUN_LENGTH, out + i);
  }
}

}  // namespace ck::simd
