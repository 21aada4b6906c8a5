#pragma once

#include <algorithm>

#include "simd/kernels.hpp"
#include "tile_isa.hpp"

namespace ck::amx {

using namespace sdk;

extern const ck_kernel embedding, linear, gated_linear, qkv_linear, attention;

/// The tile kernels, and avx512's at their own priority for all else, so that this backend alone can
/// run a model of any dtype.
inline constexpr auto kernels = [] {
  const std::array own{&embedding, &linear, &gated_linear, &qkv_linear, &attention};
  std::array<const ck_kernel*, own.size() + simd::kernels.size()> all{};
  std::ranges::copy(simd::kernels, std::ranges::copy(own, all.begin()).out);
  return all;
}();

inline constexpr int64_t priority = 300;

/// sdk::describe, for a kernel that uses the tiles. They are configured anew for each node, as other
/// code on the thread may have changed them, and released, as tiles in use slow down context switches.
template <size_t Count>
constexpr ck_kernel tile_kernel(const char* op, const std::array<ck_dtype_set, Count>& dtypes,
                                ck_kernel kernel) {
  kernel.priority = priority;
  kernel.enter = [](const ck_node* /*node*/) { configure_tiles(full_tiles); };
  kernel.leave = release_tiles;
  return describe(op, dtypes, kernel);
}

}  // namespace ck::amx
