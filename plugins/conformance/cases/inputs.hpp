#pragma once

#include "conformance/cases/case.hpp"
#include "conformance/cases/random.hpp"
#include "conformance/references/precision.hpp"

namespace ck::conformance {

/// For each argument: the bytes of an input, row-major. Empty for the others.
using Inputs = std::vector<std::vector<std::byte>>;

Inputs make_inputs(const CaseNode& node, Data data, Random& random);

}  // namespace ck::conformance
