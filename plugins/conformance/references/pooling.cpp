#include <algorithm>
#include <cmath>

#include <ckernel/encoder_ops.h>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {
namespace {

/// Of a column's values in a span that is not empty.
Estimate pooled(int64_t mode, Row values, Row weights) {
  if (mode == CK_POOL_FIRST) return {values.front()};
  if (mode == CK_POOL_LAST) return {values.back()};
  if (mode == CK_POOL_MAX) {
    const auto nan = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
    return {nan == values.end() ? std::ranges::max(values) : *nan};
  }
  const Estimate total = dot(weights, Values(weights.size(), 1));
  const Estimate root = inverse_root(total);
  return dot(values, weights) * (mode == CK_POOL_MEAN_SQRT_LEN ? root : root * root);
}

}  // namespace

void pool(const Problem& in, Solution& out) {
  const int64_t mode = in.op.integer(CK_POOL_MODE);
  const int64_t width = extent(in, 'e');
  const auto row_at = [&](int64_t i) {
    return std::clamp<int64_t>(std::llround(in.args[CK_POOL_SPANS][i]), 0, extent(in, 't'));
  };
  auto to = out[CK_POOL_OUT].begin();
  for (int64_t s = 0; s < extent(in, 's'); ++s) {
    if (in.op.operands[CK_POOL_BEFORE]) {
      for (const double value : run_of(in.args[CK_POOL_BEFORE], s, extent(in, 'b'))) *to++ = {value};
    }
    for (int64_t column = 0; column < width; ++column) {
      Values values;
      Values weights;
      for (int64_t t = row_at(2 * s); t < row_at(2 * s + 1); ++t) {
        values.push_back(in.args[CK_POOL_INPUT][t * width + column]);
        weights.push_back(mode == CK_POOL_WEIGHTED_MEAN ? std::max(in.args[CK_POOL_POSITIONS][t], 0.0) + 1
                                                        : 1);
      }
      *to++ = values.empty() ? Estimate{} : pooled(mode, values, weights);
    }
  }
}

}  // namespace ck::conformance::references
