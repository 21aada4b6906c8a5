#include <cmath>

#include <ckernel/stream_ops.h>

#include "simd/kernels.hpp"
#include "simd/math.hpp"
#include "simd/rowwise/norm.hpp"

namespace ck::simd {
namespace {

void run_stream_norm(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = call->node->attrs[CK_STREAM_NORM_WIDTH]->integer;
  const auto eps = static_cast<float>(call->node->attrs[CK_STREAM_NORM_EPS]->real);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t first = 0; first < columns(args[CK_STREAM_NORM_OUT]); first += width) {
      const float* x = row(args[CK_STREAM_NORM_INPUT], t) + first;
      const float* gamma = row(args[CK_STREAM_NORM_GAMMA]) + first;
      float* out = row(args[CK_STREAM_NORM_OUT], t) + first;
      const Moments<false> moments(x, width, eps);
      sweep(width, [&](auto at) { at.store(out, moments.unit(at, x) * at.load(gamma)); });
    }
  }
}

void run_mix_streams(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = columns(args[CK_MIX_STREAMS_OUT]);
  const int64_t all = columns(args[CK_MIX_STREAMS_STREAMS]);
  const Vec share = splat(static_cast<float>(width) / static_cast<float>(all));
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* streams = row(args[CK_MIX_STREAMS_STREAMS], t);
    const float* gates = row(args[CK_MIX_STREAMS_GATES], t);
    float* out = row(args[CK_MIX_STREAMS_OUT], t);
    sweep(width, [&](auto at) {
      Vec sum = splat(0);
      for (int64_t first = 0; first < all; first += width)
        sum = sum + times_sigmoid(at.load(streams + first), at.load(gates + first));
      at.store(out, sum * share);
    });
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
    float* out = row(args[CK_ADD_TO_STREAMS_OUT], t);
    for (int64_t s = 0; s < count; ++s) {
      const Vec factor =
          times_sigmoid(splat(2), splat(gates == nullptr ? 0 : gates[s] / static_cast<float>(count)));
      sweep(width, [&](auto at) {
        const Vec before = streams == nullptr ? splat(0) : at.load(streams + s * width);
        at.store(out + s * width, fma(at.load(input), factor, before));
      });
    }
  }
}

void run_match_streams(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t width = columns(args[CK_MATCH_STREAMS_VALUE]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* value = row(args[CK_MATCH_STREAMS_VALUE], t);
    for (int64_t first = 0; first < columns(args[CK_MATCH_STREAMS_OUT]); first += width) {
      const float* key = row(args[CK_MATCH_STREAMS_KEYS], t) + first;
      const float* query = row(args[CK_MATCH_STREAMS_QUERIES], t) + first;
      float* out = row(args[CK_MATCH_STREAMS_OUT], t) + first;
      Vec sum = splat(0);
      sweep(width, [&](auto at) { sum = fma(at.load(key), at.load(query), sum); });
      const float match = sum_of_lanes(sum) / std::sqrt(static_cast<float>(width));
      const float gate = match == 0 ? 0 : std::copysign(std::sqrt(std::max(std::abs(match), 1e-6F)), match);
      const Vec share = times_sigmoid(splat(1), splat(gate));
      sweep(width, [&](auto at) { at.store(out, at.load(value) * share); });
    }
  }
}

}  // namespace

constinit const ck_kernel stream_norm =
    vector_kernel("stream_norm", takes<fp32, fp32, fp32>,
                  {.attr_count = 2, .run = run_stream_norm, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mix_streams = vector_kernel(
    "mix_streams", takes<fp32, fp32, fp32>, {.run = run_mix_streams, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel add_to_streams =
    vector_kernel("add_to_streams", takes<fp32, fp32, fp32, fp32>,
                  {.run = run_add_to_streams, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel match_streams =
    vector_kernel("match_streams", takes<fp32, fp32, fp32, fp32>,
                  {.run = run_match_streams, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
