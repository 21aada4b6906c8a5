// Cuts a step into steps of fewer rows, for a kernel that declares CK_KERNEL_BATCH_INVARIANT.
#pragma once

#include <vector>

#include "conformance/cases/inputs.hpp"

namespace ck::conformance {

/// A step of some of another's rows.
struct RowCut {
  int64_t first_row;
  int64_t rows;
  OpInstance op;
  Inputs inputs;
};

/// In order: some rows, one row alone, and the rest. With state by sequence, no two sequences share a cut.
/// An op on whole texts is cut into those. Empty if the step cannot be cut.
std::vector<RowCut> cut_rows(const CaseNode& node, const Inputs& inputs, Random& random);

}  // namespace ck::conformance
