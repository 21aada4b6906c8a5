// Quantised products with sdot. It takes the input's word from a lane, so a run of a row is two loads.
#include "products.hpp"
#include "signed_dot.hpp"

namespace ck::neon {
namespace {

template <ck_dtype Dtype, bool OneRow>
struct LaneDots : SignedDot<Dtype, OneRow> {
  static constexpr int tile_rows = 2;

  struct Inputs {
    int8x16_t codes;
    /// A constant, once the tile is unrolled.
    int lane;
  };

  [[gnu::always_inline]] static Inputs inputs(const QuantizedProduct& product, int64_t input, int step) {
    const int word = SignedDot<Dtype, OneRow>::word_at(step);
    return {vld1q_s8(product.a[input].codes + word / lanes * sizeof(Words)), word % lanes};
  }
  [[gnu::always_inline]] static Words begin(const auto& dot, Words weights, Inputs inputs) {
    return multiply_add(dot(), weights, inputs);
  }
  [[gnu::always_inline]] static Words multiply_add(Words sum, Words weights, Inputs inputs) {
    const auto before = int32x4_t(sum);
    const auto w = int8x16_t(weights);
    switch (inputs.lane) {
      case 0:
        return Words(vdotq_laneq_s32(before, w, inputs.codes, 0));
      case 1:
        return Words(vdotq_laneq_s32(before, w, inputs.codes, 1));
      case 2:
        return Words(vdotq_laneq_s32(before, w, inputs.codes, 2));
      default:
        return Words(vdotq_laneq_s32(before, w, inputs.codes, 3));
    }
  }
};

}  // namespace

void multiply_on_dotprod(const QuantizedProduct& product) { multiply_signed<LaneDots>(product); }

}  // namespace ck::neon
