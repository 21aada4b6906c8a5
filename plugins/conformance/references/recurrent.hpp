// What the references of the scans share with those of their gradients. `in` is a scan with state.
#pragma once

#include <ckernel/recurrent_ops.h>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {

Estimate step_size(const Problem& in, int64_t t, int64_t head);
/// Within Mamba-2's limits.
Estimate limited_step(const Problem& in, Estimate step);
Estimate decay_of(const Problem& in, int64_t head, Estimate step);
/// It has the length `factor`, but for `eps`.
Estimates unit_vector(Row vector, double eps, double factor);

}  // namespace ck::conformance::references
