#include "simd/products/quantized/panels.hpp"

#include "sdk/tables.hpp"

namespace ck::simd {
namespace {

size_t packed_bytes(const ck_tensor* matrix) {
  return ceil_div(matrix->shape[0], lanes) * quantized_panel_bytes(matrix);
}

/// Sets bits in one row's lane of the vectors of words from `first` on, which start as zeros.
struct Lane {
  std::byte* first;

  void add(int word, uint32_t bits) const {
    uint32_t value = 0;
    std::memcpy(&value, first + word * sizeof(Words), sizeof value);
    value |= bits;
    std::memcpy(first + word * sizeof(Words), &value, sizeof value);
  }
};

template <ck_dtype Dtype>
void pack_scales(const ck_quant_run& run, int index, std::byte* block, int64_t lane) {
  using F = Format<Dtype>;
  std::memcpy(block + lane * sizeof run.d, &run.d, sizeof run.d);
  if (F::has_minimum)
    std::memcpy(block + F::dmin_offset + lane * sizeof run.dmin, &run.dmin, sizeof run.dmin);
  std::byte* const sub = block + F::sub_scales_offset;
  if constexpr (F::is_k && F::has_minimum) {
    const uint32_t minimum = run.sub_minimum;
    Lane{sub + lane * sizeof(uint32_t)}.add(0, (minimum & 15) << (4 * index));
    sub[sizeof(Words) + index * lanes + lane] =
        static_cast<std::byte>(static_cast<uint8_t>(run.sub_scales[0]) | minimum >> 4 << 6);
  } else if constexpr (F::is_k) {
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
  uint32_t packed[F::bits] = {};
  unrolled<words_per_run>([&](int j) {
    if constexpr (F::bits == 8) {
      packed[j] = codes[j];
    } else if constexpr (F::bits == 6) {
      if (j % 4 == 0) pack_six_bits(codes + j, packed + j / 4 * 3);
    } else {
      packed[j % 4] |= (codes[j] & 0x0F0F0F0FU) << (j / 4 * 4);
      if constexpr (F::bits == 5) packed[4] |= (codes[j] >> 4 & 0x01010101U) << j;
    }
  });
  const Lane to{block + F::codes_offset + index * F::run_bytes + lane * sizeof(uint32_t)};
  unrolled<F::bits>([&](int word) { to.add(word, packed[word]); });
}

template <ck_dtype Dtype>
[[gnu::flatten]] void pack_band(const ck_tensor* band, std::byte* panel) {
  using F = Format<Dtype>;
  const int64_t runs = columns(band) / run_length;
  for (int64_t lane = 0; lane < band->shape[0]; ++lane) {
    for (int64_t i = 0; i < runs; ++i) {
      ck_quant_run run;
      ck_read_run(Dtype, band->data, lane * runs + i, &run);
      std::byte* const block = panel + i / F::runs * F::block_bytes;
      pack_scales<Dtype>(run, static_cast<int>(i % F::runs), block, lane);
      pack_codes<Dtype>(run, static_cast<int>(i % F::runs), block, lane);
    }
  }
}

void pack_panel(const ck_tensor* band, void* panel) {
  with_quantized(band->dtype,
                 [&]<ck_dtype Dtype>() { pack_band<Dtype>(band, static_cast<std::byte*>(panel)); });
}

template <ck_dtype Dtype>
void read_row(const ck_tensor* table, int64_t id, float* out) {
  using F = Format<Dtype>;
  const std::byte* panel =
      static_cast<const std::byte*>(table->data) + id / lanes * quantized_panel_bytes(table);
  const auto of_row = [id](Vec value) {
    float values[lanes];
    store(values, value);
    return values[id % lanes];
  };
  for (int64_t i = 0; i < columns(table) / run_length; ++i, out += run_length) {
    const std::byte* const block = panel + i / F::runs * F::block_bytes;
    const RunScales scales = unpack_scales<Dtype>(block, static_cast<int>(i % F::runs));
    const RunCodes codes = unpack_codes<Dtype>(block, static_cast<int>(i % F::runs));
    for (int k = 0; k < run_length; ++k) {
      const int code =
          static_cast<uint8_t>(codes.words[k / 4][id % lanes] >> (k % 4 * 8)) - ck_zero_point(Dtype);
      out[k] = of_row(scales.of_part[k * F::parts / run_length]) * static_cast<float>(code) -
               of_row(scales.minimum);
    }
  }
}

// The table is read in the layout of the products, so that a tied head shares its one copy.
const char* plan_embedding(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  return request_layout(node, plan, CK_EMBEDDING_TABLE, quantized_layout);
}

void run_embedding(const ck_call* call) {
  const auto* args = call->node->args;
  with_quantized(args[CK_EMBEDDING_TABLE]->dtype, [&]<ck_dtype Dtype>() {
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      read_row<Dtype>(args[CK_EMBEDDING_TABLE], row<const int32_t>(args[CK_EMBEDDING_IDS])[t],
                      row(args[CK_EMBEDDING_OUT], t));
    }
  });
}

}  // namespace

constinit const ck_layout quantized_layout{sizeof(ck_layout), "quantised panels", packed_bytes, lanes,
                                           pack_panel};

constinit const ck_kernel quantized_embedding =
    vector_kernel("embedding", takes<CK_QUANTIZED_DTYPES, int32, fp32>,
                  {.name = "quantized_embedding",
                   .plan = plan_embedding,
                   .run = look_up_with<run_embedding>,
                   .flags = CK_KERNEL_BATCH_INVARIANT | CK_KERNEL_READS_ROWS});

}  // namespace ck::simd
