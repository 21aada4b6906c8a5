// The passes over the Dimension IR. Each keeps the set of addresses that the loops visit together.
// Only `optimize` checks its arguments; the passes take dimensions that `check` accepts.
#pragma once

#include <functional>
#include <string_view>

#include "loops/dimension.hpp"

namespace ck::loops {

struct Options {
  /// How many threads are to have work. It changes no k loop, and so no bit of a result.
  int64_t thread_target = 1;
  /// No prim dimension is larger.
  int64_t max_kernel_size = 1024;
  /// The prim dimensions of a type together reach this size, where the operation and the caches allow.
  int64_t min_kernel_size = 16;
};

/// Is told of each pass, and of the dimensions after it.
using Observer = std::function<void(std::string_view pass, const Dimensions&)>;

/// The four passes in their order.
void optimize(Dimensions& dimensions, const Options& options, const Observer& observer = {});
void optimize(Configuration& configuration, const Options& options);

/// Drops dimensions of size 1. A dimension smaller than `min_kernel_size` then absorbs one of the same
/// type and execution that continues it in every tensor.
void fuse_dimensions(Dimensions& dimensions, int64_t min_kernel_size);

/// Cuts dimensions into a seq loop over blocks and the inside of a block; the last may be a remainder.
///
/// If some are prim already, those are cut into blocks of whole tiles and nearly equal size, within
/// their `max_size`, and then further, the innermost first and never a k dimension, until there are
/// `thread_target` independent blocks. Otherwise a model of the caches picks the block, whose
/// dimensions are left undefined for `identify_primitives`.
void split_dimensions(Dimensions& dimensions, const Options& options);

/// Makes the undefined dimensions prim; if that gives none, then of each type the one with the smallest
/// stride. Moves them to the end as c, m, n, k, and orders the other loops for the caches.
void identify_primitives(Dimensions& dimensions);

/// Shares seq loops, from the outside in, until each of `thread_target` threads has many iterations, and
/// moves them to the front. A k loop is never shared, as its order fixes the bits of a sum.
void create_shared_loops(Dimensions& dimensions, int64_t thread_target);

}  // namespace ck::loops
