// A panel's block:
//   d                 a vector of fp16
//   for each run      the low bytes of its places, in one or two words; then, but for iq1, a word of signs
//   the runs' tails   the high bits of the places, then the scales, then for iq1 the signs
//
// In a word of signs, bit g of each nibble belongs to group g of eight weights, and the nibbles are in the
// order of a grid's entry. Where the eighth signs follow from the others, their nibble holds the first scale.
#include "simd/products/quantized/grids.hpp"

namespace ck::simd {
namespace {

/// An even number of bits for each of a block's eight runs, in `Bits` bytes for each row. They are cut into
/// pieces of 8, 4 and 2 bits, so that none crosses a byte.
template <int Bits>
struct RunFields {
  static constexpr int piece = Bits >= 8 ? 8 : Bits >= 4 ? 4 : 2;
  static constexpr uint32_t mask = (1U << piece) - 1;
  using Rest = RunFields<Bits - piece>;

  static Words load(const std::byte* from, unsigned run) {
    const Words low = load_bytes(from + run * piece / 8 * lanes) >> (run * piece % 8) & mask;
    return low | Rest::load(from + piece * lanes, run) << piece;
  }
  static void store(std::byte* to, unsigned run, int64_t lane, uint32_t value) {
    to[run * piece / 8 * lanes + lane] |= static_cast<std::byte>((value & mask) << (run * piece % 8));
    Rest::store(to + piece * lanes, run, lane, value >> piece);
  }
};

template <>
struct RunFields<0> {
  static Words load(const std::byte* /*from*/, unsigned /*run*/) { return Words{}; }
  static void store(std::byte* /*to*/, unsigned /*run*/, int64_t /*lane*/, uint32_t /*value*/) {}
};

template <ck_dtype Dtype>
struct GridFormat {
  static constexpr bool is_iq1 = is_in(set_of<CK_IQ1_S, CK_IQ1_M>, Dtype);
  static constexpr bool has_seven_signs = is_in(set_of<CK_IQ3_XXS, CK_IQ2_XS, CK_IQ2_XXS>, Dtype);
  static constexpr int places = is_in(set_of<CK_IQ3_S, CK_IQ3_XXS>, Dtype) ? 8 : 4;
  static constexpr int high_bits = is_iq1                                      ? 3
                                   : Dtype == CK_IQ2_S                         ? 2
                                   : is_in(set_of<CK_IQ3_S, CK_IQ2_XS>, Dtype) ? 1
                                                                               : 0;
  static constexpr int scales = is_in(set_of<CK_IQ2_S, CK_IQ2_XS, CK_IQ1_M>, Dtype) ? 2 : 1;
  static constexpr int scale_bits = is_iq1 ? 3 : 4;
  static constexpr int words = places / 4 + (is_iq1 ? 0 : 1);

  static constexpr int first_tail_scale = has_seven_signs ? 1 : 0;
  static constexpr int scale_shift(int index) {
    return places * high_bits + (index - first_tail_scale) * scale_bits;
  }
  static constexpr int signs_shift = scale_shift(scales);
  static constexpr int tail_bits = signs_shift + (Dtype == CK_IQ1_M ? 4 : Dtype == CK_IQ1_S ? 1 : 0);
  using Tails = RunFields<tail_bits>;

  static constexpr int64_t run_offset(int run) {
    return lanes * sizeof(uint16_t) + run * words * sizeof(Words);
  }
  static constexpr int64_t tails_offset = run_offset(runs_per_grid_block);
  static constexpr int64_t block_bytes = tails_offset + tail_bits * lanes;
};

constexpr uint32_t seven_nibbles = 0x0FFFFFFF;

uint32_t word_of_signs(const ck_detail_grid_run& run) {
  const auto bit_to_byte = [](uint32_t nibble) { return nibble * 0x00204081U & each_byte(1); };
  uint32_t word = 0;
  unrolled<4>(
      [&](int g) { word |= (bit_to_byte(run.signs[g] & 15) | bit_to_byte(run.signs[g] >> 4) << 4) << g; });
  return word;
}

template <ck_dtype Dtype>
void pack_grid_run(const ck_detail_grid_run& run, int index, std::byte* block, int64_t lane) {
  using G = GridFormat<Dtype>;
  std::memcpy(block + lane * sizeof run.d, &run.d, sizeof run.d);
  const Lane to{block + G::run_offset(index) + lane * sizeof(uint32_t)};
  uint32_t tail = 0;
  for (int i = 0; i < G::places; ++i) {
    to.add(i / 4, (run.places[i] & 255U) << (i % 4 * 8));
    tail |= run.places[i] >> 8 << (i * G::high_bits);
  }
  for (int i = G::first_tail_scale; i < G::scales; ++i) tail |= run.scales[i] << G::scale_shift(i);
  const uint32_t signs = word_of_signs(run);
  if constexpr (G::is_iq1) {
    tail |= signs << G::signs_shift;
  } else {
    to.add(G::words - 1,
           G::has_seven_signs ? (signs & seven_nibbles) | uint32_t{run.scales[0]} << 28 : signs);
  }
  G::Tails::store(block + G::tails_offset, index, lane, tail);
}

template <ck_dtype Dtype>
[[gnu::flatten]] void pack_grid_band(const ck_tensor* band, std::byte* panel) {
  const auto* from = static_cast<const uint8_t*>(band->data);
  const int64_t blocks = columns(band) / ck_block_elements(Dtype);
  for (int64_t lane = 0; lane < band->shape[0]; ++lane) {
    for (int64_t block = 0; block < blocks; ++block, from += ck_block_bytes(Dtype)) {
      for (int index = 0; index < runs_per_grid_block; ++index) {
        ck_detail_grid_run run;
        ck_detail_read_grid_run(Dtype, from, index, &run);
        pack_grid_run<Dtype>(run, index, panel + block * GridFormat<Dtype>::block_bytes, lane);
      }
    }
  }
}

template <ck_dtype Dtype>
Words all_signs(Words stored, Words tail) {
  using G = GridFormat<Dtype>;
  if constexpr (Dtype == CK_IQ1_S) return 0 - (tail >> G::signs_shift);
  if constexpr (Dtype == CK_IQ1_M) return (tail >> G::signs_shift) * 0x11111111U;
  if constexpr (!G::has_seven_signs) return stored;
  Words parity = stored << 4;
  unrolled<3>([&](int i) { parity ^= parity << (4 << i); });
  return (stored & seven_nibbles) | (parity & ~seven_nibbles);
}

template <ck_dtype Dtype>
void unpack_grid_run(const std::byte* block, int run, Vec d, UnpackedRun& to) {
  using G = GridFormat<Dtype>;
  const std::byte* const from = block + G::run_offset(run);
  const Words tail = G::Tails::load(block + G::tails_offset, run);
  const Words last_word = load_words(from, G::words - 1);
  const Words signs = all_signs<Dtype>(last_word, tail);
  const Words table = codes_of_levels<Dtype>(ck_detail_grid_levels(Dtype));
  Words entries[G::places];
  unrolled<G::places>([&](int i) {
    const Words high = tail << 8 >> (i * G::high_bits) & ((1U << G::high_bits) - 1) << 8;
    entries[i] = gather(ck_detail_grid(Dtype), (load_words(from, i / 4) >> (i % 4 * 8) & 255) | high);
  });
  unrolled<4>([&](int g) {
    Words nibbles = signs << (3 - g) & 0x88888888U;
    if constexpr (G::places == 8) {
      nibbles |= entries[2 * g] | entries[2 * g + 1] << 4;
    } else {
      nibbles |= entries[g];
    }
    to.words[2 * g] = look_up(table, nibbles & each_byte(15));
    to.words[2 * g + 1] = look_up(table, nibbles >> 4 & each_byte(15));
  });
  unrolled<2>([&](int part) {
    const int index = part % G::scales;
    const Words scale = index < G::first_tail_scale
                            ? last_word >> 28
                            : tail >> G::scale_shift(index) & ((1U << G::scale_bits) - 1);
    to.scales.of_part[part] = fma(to_floats(scale), d + d, d);
  });
}

template <ck_dtype Dtype>
[[gnu::flatten]] void unpack_grid_block(const std::byte* block, UnpackedRun* to) {
  const Vec d = load_fp16(reinterpret_cast<const uint16_t*>(block)) * splat(ck_detail_grid_unit(Dtype));
  for (int run = 0; run < runs_per_grid_block; ++run) unpack_grid_run<Dtype>(block, run, d, to[run]);
}

}  // namespace

void pack_grid_panel(const ck_tensor* band, std::byte* panel) {
  with_dtype<grid_dtypes>(band->dtype, [&]<ck_dtype Dtype>() { pack_grid_band<Dtype>(band, panel); });
}

Unpacker grid_unpacker(ck_dtype dtype) {
  Unpacker unpacker = nullptr;
  with_dtype<grid_dtypes>(dtype, [&]<ck_dtype Dtype>() { unpacker = unpack_grid_block<Dtype>; });
  return unpacker;
}

}  // namespace ck::simd
