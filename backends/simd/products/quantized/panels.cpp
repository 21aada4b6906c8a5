// A band is packed 256 columns at a time. Each row's runs are decoded to a byte for each field, and their
// scales are stored. The bytes are transposed, so that vectors then pack the fields of all rows at once.
#include "simd/products/quantized/panels.hpp"

#include <algorithm>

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
void pack_six_bits(const Words* codes, Words* packed) {
  const Words wrong_bits = fourth_word(codes[0], codes[1], codes[2]) ^ codes[3];
  unrolled<3>([&](int j) { packed[j] = codes[j] | (wrong_bits << (2 * j + 2) & 0xC0C0C0C0U); });
}

/// Writes one run's fields for all rows. Word j of `codes` has fields 4j to 4j + 3 of each.
template <ck_dtype Dtype>
void pack_codes(const Words* codes, std::byte* to) {
  using F = Format<Dtype>;
  Words packed[F::field_bits] = {};
  if constexpr (F::field_bits == 3) {
    Words pairs[4];
    unrolled<4>([&](int j) { pairs[j] = codes[2 * j] | codes[2 * j + 1] << 3; });
    pack_six_bits(pairs, packed);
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
  unrolled<F::field_bits>([&](int j) { std::memcpy(to + j * sizeof(Words), &packed[j], sizeof(Words)); });
}

/// As many as the largest block has.
constexpr int runs_at_once = 8;
constexpr int words_at_once = runs_at_once * words_per_run;
using RowCodes = uint32_t[lanes][words_at_once];

void give_each_row_a_lane(const RowCodes& rows, Words* words) {
  for (int first = 0; first < words_at_once; first += lanes) {
    Vec square[lanes];
    unrolled<lanes>([&](int i) { std::memcpy(&square[i], &rows[i][first], sizeof(Vec)); });
    transpose(square);
    unrolled<lanes>([&](int i) { words[first + i] = std::bit_cast<Words>(square[i]); });
  }
}

template <ck_dtype Dtype>
[[gnu::flatten]] void pack_band(const ck_tensor* band, std::byte* panel) {
  using F = Format<Dtype>;
  const int64_t rows = band->shape[0];
  const int64_t runs = columns(band) / run_length;
  const int64_t block_bytes = ck_block_bytes(Dtype);
  const auto* const blocks = static_cast<const std::byte*>(band->data);
  alignas(Vec) RowCodes row_codes = {};
  for (int64_t first = 0; first < runs; first += runs_at_once) {
    const int64_t count = std::min<int64_t>(runs_at_once, runs - first);
    std::byte* const to = panel + first / F::runs * F::block_bytes;
    for (int64_t lane = 0; lane < rows; ++lane) {
      const std::byte* const from = blocks + (lane * runs + first) / F::runs * block_bytes;
      for (int64_t block = 0; block < count / F::runs; ++block) {
        unrolled<F::runs>([&](int i) {
          const ck_quant_run run = stored_run<Dtype>(from + block * block_bytes, i);
          pack_scales<Dtype>(run, i, to + block * F::block_bytes, lane);
          std::memcpy(&row_codes[lane][(block + i) * words_per_run], run.codes, sizeof run.codes);
        });
      }
    }
    Words codes[words_at_once];
    give_each_row_a_lane(row_codes, codes);
    for (int64_t i = 0; i < count; ++i) {
      pack_codes<Dtype>(codes + i * words_per_run,
                        to + i / F::runs * F::block_bytes + F::codes_offset + i % F::runs * F::run_bytes);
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
