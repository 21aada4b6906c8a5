// The formats of <ckernel/layouts.h>, packed by that header's words alone. A kernel that shares layouts is
// tried on these, and so on those of every CPU.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include <ckernel/backend.h>

#include "ops/instance.hpp"

namespace ck::conformance {

enum class Offered {
  row_major,
  /// Of so many rows. For a dtype that has no format they are private.
  panels4,
  panels8,
  panels16,
  panels32,
  /// A format of some later release, in bands of a usual size.
  unknown,
};

inline constexpr std::array packed_offers{Offered::panels4, Offered::panels8, Offered::panels16,
                                          Offered::panels32, Offered::unknown};

std::string_view name_of(Offered offered);

/// Null for row-major.
const ck_layout* layout_for(const Operand& operand, Offered offered);
std::vector<const ck_layout*> layouts_for(const OpInstance& op, Offered offered);

/// Whether this is one of the layouts above, and one that no kernel can read.
bool is_unknowable(const ck_layout* layout);

}  // namespace ck::conformance
