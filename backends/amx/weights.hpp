// A bf16 weight [n, k] as the right operand of a product: its rows are the columns of the panels.
#pragma once

#include "product.hpp"

namespace ck::amx {

/// The tensor's last axis, in whole steps.
inline int64_t padded_depth(const ck_tensor* tensor) { return round_up(columns(tensor), step_depth); }

extern const ck_layout panel_layout;

}  // namespace ck::amx
