#pragma once

#include "conformance/case.hpp"
#include "conformance/precision.hpp"
#include "conformance/random.hpp"

namespace ck::conformance {

/// For each argument: the bytes of an input, row-major. Empty for the others.
using Inputs = std::vector<std::vector<std::byte>>;

Inputs make_inputs(const CaseNode& node, Data data, Random& random);

}  // namespace ck::conformance
