// The ops on residual streams.
#include <ckernel/stream_ops.h>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {
namespace {

Estimate gate_share(Estimate gate) {
  return {(1 + std::tanh(gate.value / 2)) / 2, gate.error / 4 + 16 * fp32_unit};
}

// It is steep beside 0, but it never falls, so the ends of the input's range give those of its own.
Estimate signed_root(Estimate x) {
  const auto root = [](double m) {
    if (m == 0) return m;
    return (m < 0 ? -1 : 1) * std::sqrt(std::abs(m) < 1e-6 ? 1e-6 : std::abs(m));
  };
  const double value = root(x.value);
  return {value, root(x.value + x.error) - root(x.value - x.error) + 4 * fp32_unit * std::abs(value)};
}

}  // namespace

void stream_norm(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'd');
  for (int64_t run = 0; run < extent(in, 't') * extent(in, 's'); ++run) {
    const Row x = run_of(in.args[CK_STREAM_NORM_INPUT], run, width);
    const Row gamma = run_of(in.args[CK_STREAM_NORM_GAMMA], run % extent(in, 's'), width);
    const Estimate variance =
        dot(x, x) * Estimate{1 / static_cast<double>(width)} + Estimate{in.op.real(CK_STREAM_NORM_EPS)};
    for (int64_t d = 0; d < width; ++d)
      out[CK_STREAM_NORM_OUT][run * width + d] = Estimate{x[d]} * inverse_root(variance) * Estimate{gamma[d]};
  }
}

void mix_streams(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'd');
  const int64_t count = extent(in, 's');
  Sums sums(out[CK_MIX_STREAMS_OUT].size());
  for (int64_t i = 0; i < extent(in, 't') * count * width; ++i) {
    sums[i / (count * width) * width + i % width].add(
        gate_share({in.args[CK_MIX_STREAMS_GATES][i]}),
        in.args[CK_MIX_STREAMS_STREAMS][i] / static_cast<double>(count));
  }
  finish(sums, out[CK_MIX_STREAMS_OUT]);
}

void add_to_streams(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'd');
  const int64_t count = extent(in, 's');
  for (int64_t i = 0; i < extent(in, 't') * count * width; ++i) {
    Estimate sum{in.args[CK_ADD_TO_STREAMS_INPUT][i / (count * width) * width + i % width]};
    if (in.op.operands[CK_ADD_TO_STREAMS_GATES])
      sum = sum * Estimate{2} *
            gate_share({in.args[CK_ADD_TO_STREAMS_GATES][i / width] / static_cast<double>(count)});
    if (in.op.operands[CK_ADD_TO_STREAMS_STREAMS])
      sum = sum + Estimate{in.args[CK_ADD_TO_STREAMS_STREAMS][i]};
    out[CK_ADD_TO_STREAMS_OUT][i] = sum;
  }
}

void match_streams(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'd');
  for (int64_t run = 0; run < extent(in, 't') * extent(in, 's'); ++run) {
    const Estimate product = dot(run_of(in.args[CK_MATCH_STREAMS_KEYS], run, width),
                                 run_of(in.args[CK_MATCH_STREAMS_QUERIES], run, width));
    const Estimate share = gate_share(signed_root(product * Estimate{std::pow(width, -0.5)}));
    const Row value = run_of(in.args[CK_MATCH_STREAMS_VALUE], run / extent(in, 's'), width);
    for (int64_t d = 0; d < width; ++d)
      out[CK_MATCH_STREAMS_OUT][run * width + d] = Estimate{value[d]} * share;
  }
}

}  // namespace ck::conformance::references
