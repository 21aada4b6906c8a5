// Rounds the input of a quantised product to int8.
#include <limits>
#include <span>

#include "simd/products/quantized/linear.hpp"

namespace ck::simd {
namespace {

constexpr int vectors_per_run = run_length / lanes;

/// Lane i of the result is the largest in vector i.
Vec largest_of_each(Vec (&vectors)[lanes]) {
  transpose(vectors);
#pragma GCC unroll 16
  for (int i = lanes - 1; i > 0; --i) vectors[(i - 1) / 2] = max(vectors[(i - 1) / 2], vectors[i]);
  return vectors[0];
}

/// Of `count` runs, one in each lane.
[[gnu::flatten]] Vec scales_of(const float* from, int count) {
  Vec largest[lanes];
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    largest[i] = splat(0);
#pragma GCC unroll 4
    for (int v = 0; v < vectors_per_run; ++v) {
      const Vec x = i < count ? load(from + i * run_length + v * lanes) : splat(0);
      largest[i] = max(largest[i], max(x, splat(0) - x));
    }
  }
  return max(largest_of_each(largest) / splat(127), splat(std::numeric_limits<float>::min()));
}

constexpr int term_count = sizeof(RunTerms) / sizeof(float);

/// Takes a vector for each member of RunTerms, with a run in each lane.
void store_terms(const Vec* fields, std::span<InputRun* const> runs) {
  unrolled<std::max(term_count / lanes, 1)>([&](int piece) {
    Vec square[lanes];
    unrolled<lanes>([&](int i) { square[i] = fields[piece * lanes + i]; });
    transpose(square);
    for (size_t i = 0; i < runs.size(); ++i)
      std::memcpy(reinterpret_cast<std::byte*>(&runs[i]->terms) + piece * sizeof(Vec), &square[i],
                  std::min(sizeof(Vec), sizeof(RunTerms)));
  });
}

/// Takes up to `lanes` runs, so that the work on their scales and sums fills a vector.
[[gnu::flatten]] void round_runs(const float* from, std::span<InputRun* const> runs, Starts starts) {
  const auto count = static_cast<int>(runs.size());
  const Vec scales = scales_of(from, count);
  const Vec inverses = splat(1) / scales;
  Vec halves[2][lanes];
  for (int i = 0; i < lanes; ++i) {
    halves[0][i] = halves[1][i] = splat(0);
    if (i >= count) continue;
    prefetch(from + (2 * lanes + i) * run_length, run_length);
    unrolled<vectors_per_run>([&](int v) {
      const Vec codes = round(load(from + i * run_length + v * lanes) * splat(inverses[i]));
      store_int8(runs[i]->codes + v * lanes, codes);
      Vec& half = halves[2 * v / vectors_per_run][i];
      half = half + codes;
    });
    __builtin_prefetch(runs[i] + 1, 1, 2);
  }
  Vec pairs[2][2] = {};
  unrolled<2>([&](int half) {
    transpose(halves[half]);
    unrolled<lanes>([&](int i) { pairs[half][i / 2 % 2] = pairs[half][i / 2 % 2] + halves[half][i]; });
  });
  const Vec first = pairs[0][0] + pairs[0][1];
  const Vec second = pairs[1][0] + pairs[1][1];
  const Vec sums = first + second;
  const auto start = [](float zero_point, Vec sum) {
    return fma(splat(-zero_point), sum, splat(dot_origin));
  };
  const auto short_starts = [&](float zero_point, Vec low, Vec high) {
    return std::bit_cast<Vec>((std::bit_cast<Words>(start(zero_point, low)) & 0xFFFFU) |
                              std::bit_cast<Words>(start(zero_point, high)) << 16);
  };
  // A run that is not finite has NaN for a sum, which goes into its scale.
  const Vec fields[std::max(term_count, lanes)] = {
      fma(sums, splat(0), scales),
      splat(0) - scales * sums,
      start(8, sums),
      start(128, sums),
      start(32, first),
      start(32, second),
      short_starts(16, pairs[0][0] + pairs[1][0], pairs[0][1] + pairs[1][1]),
      starts == Starts::words ? start(16, sums) : short_starts(32, pairs[0][0], pairs[0][1])};
  store_terms(fields, runs);
}

}  // namespace

void round_input(const float* values, std::span<InputRun> runs, Starts starts) {
  std::array<InputRun*, lanes> group{};
  for (size_t first = 0; first < runs.size(); first += lanes) {
    const size_t count = std::min<size_t>(lanes, runs.size() - first);
    for (size_t i = 0; i < count; ++i) group[i] = &runs[first + i];
    round_runs(values + first * run_length, {group.data(), count}, starts);
  }
}

void stage_quantized(const ck_call* call, const InputForms& forms) {
  const ck_tensor* input = call->node->args[input_arg];
  const int64_t runs = columns(input) / run_length;
  const StagedInput staged(call->node, call->shared);
  const float* values = row(input, call->begin[0]);
  std::array<InputRun*, lanes> group{};
  std::array<int64_t, lanes> strip_heights{};
  std::array<int64_t, lanes> rows_in_strip{};
  size_t count = 0;
  const auto flush = [&] {
    const std::span<InputRun* const> taken(group.data(), std::exchange(count, 0));
    round_runs(std::exchange(values, values + taken.size() * run_length), taken, forms.starts);
    if (call->params[second_bytes_param] == 0) return;
    for (size_t i = 0; i < taken.size(); ++i) {
      std::byte* const to = staged.second + (taken[i] - rows_in_strip[i] - staged.runs) * forms.run_bytes;
      forms.fill(*taken[i], rows_in_strip[i], strip_heights[i], to);
      __builtin_prefetch(to + (rows_in_strip[i] + 1) * forms.run_bytes, 1, 2);
    }
  };
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const int64_t strip = t / strip_rows * strip_rows;
    const int64_t rows = std::min(strip_rows, input->shape[0] - strip);
    for (int64_t i = 0; i < runs; ++i) {
      strip_heights[count] = rows;
      rows_in_strip[count] = t - strip;
      group[count++] = staged.runs + strip * runs + i * rows + (t - strip);
      if (count == lanes) flush();
    }
  }
  if (count > 0) flush();
}

}  // namespace ck::simd
