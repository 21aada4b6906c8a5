#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "conformance/cases/case.hpp"

namespace ck::conformance {

enum class Suite {
  /// A sample of the cheapest standard cases, for CPU emulators.
  small,
  /// Edges of tiles, blocks and vectors, with every dtype, optional argument and attribute value.
  standard,
  /// A decode step and a prefill at the sizes of a small model.
  large,
};

std::string_view name_of(Suite suite);
/// Fails on any other word.
Suite parse_suite(std::string_view name);

/// The cases of one kernel, from its op and from the dtypes, tiles and blocks that it declares.
/// The kernel may still decline some. Fails if the check of an op that a backend defines crashes.
/// `siblings` are its backend's kernels, which show whether this one is there for training.
std::vector<Case> list_cases(const ck_kernel& kernel, const OpSpec& spec, const ck_host& host, Suite suite,
                             uint64_t seed, std::span<const ck_kernel> siblings = {});

}  // namespace ck::conformance
