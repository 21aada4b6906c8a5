// What the references of several ops share.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "conformance/references/references.hpp"

namespace ck::conformance {

using Reference = void (*)(const Problem&, Solution&);
using Row = std::span<const double>;

void tensor_op(const Problem& in, Solution& out);
/// For the ops of <ckernel/training_ops.h>. Null for any other.
Reference training_reference(std::string_view op);

inline int64_t extent(const Problem& in, char letter) { return in.op.extents.at(letter); }

/// Run `index` of those of `length` elements.
inline Row run_of(const Values& values, int64_t index, int64_t length) {
  return Row(values).subspan(index * length, length);
}

Estimate dot(Row a, Row b);
/// `function` is a CK_FUNCTION choice.
Estimate activate(int64_t function, Estimate input);

/// What a norm finds in one run.
struct Moments {
  Estimate mean;
  Estimate scale;

  Estimate normalise(double x) const { return (Estimate{x} - mean) * scale; }
};

Moments moments_of(Row x, bool centred, double eps);

double attention_scale(const OpInstance& op);
/// The weight of each of `keys`, a run of rows. The errors leave out what all the weights share.
std::vector<Estimate> softmax(Row query, Row keys, double scale, bool in_bf16);
/// The weighted mean of `values`, a run of rows. `narrow` holds them as bf16 if the licence is used.
void mix(std::span<const Estimate> weights, Row values, Row narrow, std::span<Estimate> out);

}  // namespace ck::conformance
