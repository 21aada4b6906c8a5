#include <cmath>

#include <ckernel/stream_ops.h>

#include "kernels.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

double stream_share(double gate) { return activate(CK_FUNCTION_SIGMOID, gate); }

void run_stream_norm(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = call->node->attrs[CK_STREAM_NORM_WIDTH]->integer;
  const double eps = call->node->attrs[CK_STREAM_NORM_EPS]->real;
  const float* gamma = row(args[CK_STREAM_NORM_GAMMA]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* x = row(args[CK_STREAM_NORM_INPUT], t);
    for (int64_t first = 0; first < columns(args[CK_STREAM_NORM_OUT]); first += width) {
      const double root = std::sqrt(dot_of(x + first, x + first, width) / static_cast<double>(width) + eps);
      for (int64_t e = first; e < first + width; ++e)
        row(args[CK_STREAM_NORM_OUT], t)[e] = static_cast<float>(x[e] / root * gamma[e]);
    }
  }
}

void run_mix_streams(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = columns(args[CK_MIX_STREAMS_OUT]);
  const int64_t count = columns(args[CK_MIX_STREAMS_STREAMS]) / width;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t d = 0; d < width; ++d) {
      double sum = 0;
      for (int64_t e = d; e < count * width; e += width)
        sum += row(args[CK_MIX_STREAMS_STREAMS], t)[e] * stream_share(row(args[CK_MIX_STREAMS_GATES], t)[e]);
      row(args[CK_MIX_STREAMS_OUT], t)[d] = static_cast<float>(sum / static_cast<double>(count));
    }
  }
}

void run_add_to_streams(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = columns(args[CK_ADD_TO_STREAMS_INPUT]);
  const int64_t count = columns(args[CK_ADD_TO_STREAMS_OUT]) / width;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* input = row(args[CK_ADD_TO_STREAMS_INPUT], t);
    const float* streams = row(args[CK_ADD_TO_STREAMS_STREAMS], t);
    const float* gates = row(args[CK_ADD_TO_STREAMS_GATES], t);
    for (int64_t s = 0; s < count; ++s) {
      const double factor = gates == nullptr ? 1 : 2 * stream_share(gates[s] / static_cast<double>(count));
      for (int64_t d = 0, e = s * width; d < width; ++d, ++e)
        row(args[CK_ADD_TO_STREAMS_OUT], t)[e] =
            static_cast<float>(input[d] * factor + (streams == nullptr ? 0 : streams[e]));
    }
  }
}

void run_match_streams(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = columns(args[CK_MATCH_STREAMS_VALUE]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t first = 0; first < columns(args[CK_MATCH_STREAMS_OUT]); first += width) {
      const double match = dot_of(row(args[CK_MATCH_STREAMS_KEYS], t) + first,
                                  row(args[CK_MATCH_STREAMS_QUERIES], t) + first, width) /
                           std::sqrt(width);
      const double share =
          stream_share(match == 0 ? 0 : std::copysign(std::sqrt(std::max(std::abs(match), 1e-6)), match));
      for (int64_t d = 0; d < width; ++d)
        row(args[CK_MATCH_STREAMS_OUT], t)[first + d] =
            static_cast<float>(row(args[CK_MATCH_STREAMS_VALUE], t)[d] * share);
    }
  }
}

}  // namespace

constinit const ck_kernel stream_norm =
    describe("stream_norm", takes<fp32, fp32, fp32>,
             {.attr_count = 2, .run = run_stream_norm, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mix_streams = describe(
    "mix_streams", takes<fp32, fp32, fp32>, {.run = run_mix_streams, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel add_to_streams =
    describe("add_to_streams", takes<fp32, fp32, fp32, fp32>,
             {.run = run_add_to_streams, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel match_streams =
    describe("match_streams", takes<fp32, fp32, fp32, fp32>,
             {.run = run_match_streams, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::scalar
