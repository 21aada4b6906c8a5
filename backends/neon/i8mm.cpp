// Quantised products of several rows with smmla, which multiplies 2 rows by 2 outputs over a depth of 8.
// Zipping two words of a panel gives its first two outputs in that form, and its last two:
//
//   for each tile of panels
//     for each run
//       for each group of the panels: unpack and zip into registers
//         for each pair of rows: dot, add to memory
//
// Sums stay in squares of {a0, a1, b0, b1} until they are stored, and meet the operations of a RunTile.
#include "paired_runs.hpp"
#include "products.hpp"
#include "signed_dot.hpp"

namespace ck::neon {
namespace {

/// Where a dot product starts. A copy between registers would take a turn from the products; a load does not.
int32x4_t load_origin() {
  static constexpr Vec origin = {dot_origin, dot_origin, dot_origin, dot_origin};
  return int32x4_t(*static_cast<const volatile Vec*>(&origin));
}

template <ck_dtype Dtype>
class PairedStrip {
 public:
  [[gnu::flatten, gnu::noinline]] static void multiply(const QuantizedProduct product) {
    const int64_t pairs = (product.rows + 1) / 2;
    Squares sums[strip_rows / 2];
    for (int64_t index = 0; index < Streams::stretch(product); ++index) {
      Streams panels(product, index);
      std::memset(sums, 0, pairs * sizeof sums[0]);
      panels.for_each_run(product.runs, Block::runs, Block::block_bytes, [&](int run, int64_t run_in_row) {
        const auto* inputs = reinterpret_cast<const PairedRun*>(product.second_a) + run_in_row * product.rows;
        for (int first = 0; first < least_streams; first += group) {
          Columns columns[2 * group];
#pragma GCC unroll 2
          for (int p = 0; p < group; ++p) unpack(panels.block(first + p), run, columns + 2 * p);
          for (int64_t pair = 0; pair < pairs; ++pair)
            add_pair(inputs[pair], columns, sums[pair] + 2 * first);
        }
      });
      for (int64_t r = 0; r < product.rows; ++r)
        store_row(panels, sums[r / 2], r % 2, product.c + r * product.c_stride);
    }
  }

 private:
  using Block = Format<Dtype>;
  using Streams = PanelStreams<least_streams>;
  using Squares = Vec[2 * least_streams];
  /// The panels that fit in the registers, with their factors.
  static constexpr int group = Block::has_minimum && Block::parts == 2 ? 1 : 2;
  static constexpr int steps_per_part = pair_steps / Block::parts;

  /// A run of two outputs.
  struct Columns {
    int8x16_t levels[pair_steps];
    RunScales scales;
  };

  static void unpack(const std::byte* block, int run, Columns* to) {
#pragma GCC unroll 4
    for (int step = 0; step < pair_steps; ++step) {
      const Words first = unpack_levels<Dtype>(block, run, 2 * step);
      const Words second = unpack_levels<Dtype>(block, run, 2 * step + 1);
      to[0].levels[step] = int8x16_t(vzip1q_u32(first, second));
      to[1].levels[step] = int8x16_t(vzip2q_u32(first, second));
    }
    const RunScales scales = unpack_scales<Dtype>(block, run);
#pragma GCC unroll 2
    for (int part = 0; part < Block::parts; ++part) {
      to[0].scales.of_part[part] = low_halves(scales.of_part[part], scales.of_part[part]);
      to[1].scales.of_part[part] = high_halves(scales.of_part[part], scales.of_part[part]);
      to[0].scales.minimum[part] = low_halves(scales.minimum[part], scales.minimum[part]);
      to[1].scales.minimum[part] = high_halves(scales.minimum[part], scales.minimum[part]);
    }
  }

  static void add_pair(const PairedRun& input, const Columns (&columns)[2 * group], Vec* sums) {
#pragma GCC unroll 2
    for (int part = 0; part < Block::parts; ++part) {
      int32x4_t dots[2 * group];
#pragma GCC unroll 4
      for (int32x4_t& dot : dots) dot = load_origin();
#pragma GCC unroll 4
      for (int i = 0; i < steps_per_part; ++i) {
        const int step = part * steps_per_part + i;
        int8x16_t codes;
        std::memcpy(&codes, input.codes[step], sizeof codes);
#pragma GCC unroll 4
        for (int c = 0; c < 2 * group; ++c) dots[c] = vmmlaq_s32(dots[c], codes, columns[c].levels[step]);
      }
#pragma GCC unroll 4
      for (int c = 0; c < 2 * group; ++c) sums[c] = add_dot(sums[c], dots[c], columns[c].scales, input, part);
    }
  }

  static Vec add_dot(Vec sum, int32x4_t dot, const RunScales& scales, const PairedRun& input, int part) {
    const Vec scaled = (Vec(dot) - splat(dot_origin)) * scales.of_part[part];
    if constexpr (!Block::has_minimum) {
      return fma(scaled, load(input.scale), sum);
    } else if constexpr (Block::parts == 1) {
      return fma(scales.minimum[0], load(input.minus_sum), fma(scaled, load(input.scale), sum));
    } else {
      return fma(fma(scales.minimum[part], load(input.minus_codes[part]), scaled), load(input.scale), sum);
    }
  }

  static void store_row(const Streams& panels, const Squares& squares, int64_t side, float* to) {
    Vec row[least_streams];
#pragma GCC unroll 4
    for (int p = 0; p < least_streams; ++p)
      row[p] = side == 0 ? low_halves(squares[2 * p], squares[2 * p + 1])
                         : high_halves(squares[2 * p], squares[2 * p + 1]);
    panels.store_row(to, row);
  }
};

}  // namespace

void multiply_on_i8mm(const QuantizedProduct& product) {
  if (product.rows == 1 || !paired_forms.serves(product.b_dtype)) return multiply_on_dotprod(product);
  with_dtype<coded_dtypes>(product.b_dtype, [&]<ck_dtype Dtype>() { PairedStrip<Dtype>::multiply(product); });
}

}  // namespace ck::neon
