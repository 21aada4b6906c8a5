#include "simd/products/quantized/panels.hpp"

#include <ckernel/layouts.h>

#include "simd/products/quantized/fp8.hpp"
#include "simd/products/quantized/grids.hpp"

namespace ck::simd {
namespace {

size_t packed_bytes(const ck_tensor* matrix) {
  return ceil_div(matrix->shape[0], lanes) * quantized_panel_bytes(matrix);
}

/// A run's fields and factors as `pack_scales` stores them, in the struct that most dtypes fit as they are.
template <ck_dtype Dtype>
ck_quant_run stored_run(const void* blocks, int64_t index) {
  using F = Format<Dtype>;
  ck_quant_run run{};
  if constexpr (is_in(CK_QUANTIZED_DTYPES, Dtype)) {
    ck_read_run(Dtype, blocks, index, &run);
    return run;
  }
  ck_level_run read;
  ck_read_levels(Dtype, blocks, index, &read);
  const uint8_t* const block = static_cast<const uint8_t*>(blocks) + index / F::runs * ck_block_bytes(Dtype);
  run.d = Dtype == CK_MXFP4 ? block[0] ^ 0x80 : ck_fp32_to_fp16(read.d);
  run.dmin = ck_fp32_to_fp16(read.dmin);
  if constexpr (F::has_table) {
    const uint8_t* const nibbles = block + F::codes_offset / lanes + index % F::runs * 16;
    for (int i = 0; i < 16; ++i) {
      run.codes[i] = nibbles[i] & 15;
      run.codes[i + 16] = nibbles[i] >> 4;
    }
  } else {
    for (int i = 0; i < run_length; ++i) run.codes[i] = read.levels[i] + (Dtype == CK_Q3_K ? 4 : 0);
  }
  unrolled<2>([&](int part) {
    run.sub_scales[part] =
        static_cast<int8_t>(read.sub_scales[part] + (F::has_minimum ? 16 * read.sub_minimums[part] : 32));
  });
  return run;
}

template <ck_dtype Dtype>
void pack_scales(const ck_quant_run& run, int index, std::byte* block, int64_t lane) {
  using F = Format<Dtype>;
  const auto first = static_cast<uint8_t>(run.sub_scales[0]);
  if constexpr (F::sub_scales == SubScales::single) {
    const uint32_t byte_of_d = run.d >> (index / 4 * 8) & 255;
    Lane{block + lane * sizeof(uint32_t)}.add(index / 4, (first ^ 32U) << (26 - index % 4 * 6) | byte_of_d);
    return;
  }
  constexpr int64_t d_bytes = F::dmin_offset / lanes;
  std::memcpy(block + lane * d_bytes, &run.d, d_bytes);
  if (F::has_minimum)
    std::memcpy(block + F::dmin_offset + lane * sizeof run.dmin, &run.dmin, sizeof run.dmin);
  std::byte* const sub = block + F::sub_scales_offset;
  if constexpr (F::sub_scales == SubScales::paired) {
    const uint32_t second = F::has_minimum ? run.sub_minimum : static_cast<uint8_t>(run.sub_scales[1]);
    Lane{sub + lane * sizeof(uint32_t)}.add(0, (second & 15) << (4 * index));
    sub[sizeof(Words) + index * lanes + lane] = static_cast<std::byte>(first | second >> 4 << 6);
  } else if constexpr (F::sub_scales == SubScales::bytes) {
    unrolled<2>([&](int part) {
      sub[(2 * index + part) * lanes + lane] = static_cast<std::byte>(run.sub_scales[part]);
    });
  }
}

/// Four words of 6-bit codes, as the three that `fourth_word` takes.
void pack_six_bits(const uint32_t* codes, uint32_t* packed) {
  const uint32_t wrong_bits = fourth_word(codes[0], codes[1], codes[2]) ^ codes[3];
  unrolled<3>([&](int j) { packed[j] = codes[j] | (wrong_bits << (2 * j + 2) & 0xC0C0C0C0U); });
}

template <ck_dtype Dtype>
void pack_codes(const ck_quant_run& run, int index, std::byte* block, int64_t lane) {
  using F = Format<Dtype>;
  uint32_t codes[words_per_run];
  std::memcpy(codes, run.codes, sizeof codes);
  uint32_t packed[F::field_bits] = {};
  if constexpr (F::field_bits == 3) {
    unrolled<4>([&](int j) { codes[j] = codes[2 * j] | codes[2 * j + 1] << 3; });
    pack_six_bits(codes, packed);
  }
  unrolled<words_per_run>([&](int j) {
    if constexpr (F::field_bits == 8) {
      packed[j] = codes[j];
    } else if constexpr (F::field_bits == 6) {
      if (j % 4 == 0) pack_six_bits(codes + j, packed + j / 4 * 3);
    } else if constexpr (F::field_bits == 2 || F::has_table) {
      packed[j * F::field_bits / 8] |= codes[j] << (j * F::field_bits % 8);
    } else if constexpr (F::field_bits >= 4) {
      packed[j % 4] |= (codes[j] & each_byte(15)) << (j / 4 * 4);
      if constexpr (F::field_bits == 5) packed[4] |= (codes[j] >> 4 & each_byte(1)) << j;
    }
  });
  const Lane to{block + F::codes_offset + index * F::run_bytes + lane * sizeof(uint32_t)};
  unrolled<F::field_bits>([&](int word) { to.add(word, packed[word]); });
}

template <ck_dtype Dtype>
[[gnu::flatten]] void pack_band(const ck_tensor* band, std::byte* panel) {
  using F = Format<Dtype>;
  const int64_t runs = columns(band) / run_length;
  for (int64_t lane = 0; lane < band->shape[0]; ++lane) {
    for (int64_t i = 0; i < runs; ++i) {
      const ck_quant_run run = stored_run<Dtype>(band->data, lane * runs + i);
      std::byte* const block = panel + i / F::runs * F::block_bytes;
      pack_scales<Dtype>(run, static_cast<int>(i % F::runs), block, lane);
      pack_codes<Dtype>(run, static_cast<int>(i % F::runs), block, lane);
    }
  }
}

void pack_panel(const ck_tensor* band, void* to) {
  auto* const panel = static_cast<std::byte*>(to);
  if (band->dtype == CK_FP8) return pack_fp8_panel(band, panel);
  if (is_in(grid_dtypes, band->dtype)) return pack_grid_panel(band, panel);
  with_dtype<coded_dtypes>(band->dtype, [&]<ck_dtype Dtype>() { pack_band<Dtype>(band, panel); });
}

// Plugins read these formats. An arrangement that changes must get a new one, or become private.
uint64_t quantized_format(const ck_tensor* matrix) {
  if (matrix->dtype == CK_Q8_0) return CK_FORMAT_Q8_0_PANELS;
  return matrix->dtype == CK_Q4_0 ? CK_FORMAT_Q4_0_PANELS : CK_FORMAT_PRIVATE;
}

}  // namespace

constinit const ck_layout quantized_layout{sizeof(ck_layout), "quantised panels", packed_bytes, lanes,
                                           pack_panel,        quantized_format};

}  // namespace ck::simd
