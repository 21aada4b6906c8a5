#include "paired_runs.hpp"

namespace ck::neon {

void pair_up(const InputRun& run, int64_t row, int64_t rows, std::byte* to) {
  if (rows == 1) return;  // sdot takes it
  PairedRun& pair = reinterpret_cast<PairedRun*>(to)[row / 2];
  for (int64_t side = row % 2; side < (row + 1 == rows ? 2 : row % 2 + 1); ++side) {
    const auto put = [side](float* lanes_of_pair, float value) {
      vst1_f32(lanes_of_pair + 2 * side, vdup_n_f32(value));
    };
    unrolled<pair_steps>(
        [&](int step) { std::memcpy(pair.codes[step][side], run.codes + step * pair_depth, pair_depth); });
    put(pair.scale, run.terms.scale);
    put(pair.minus_sum, run.terms.minus_sum);
    unrolled<2>([&](int half) {
      put(pair.minus_codes[half],
          static_cast<float>(-vaddlvq_s8(vld1q_s8(run.codes + half * run_length / 2))));
    });
  }
}

}  // namespace ck::neon
