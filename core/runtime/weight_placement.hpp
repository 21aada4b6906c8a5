// On several NUMA nodes, puts each worker's share of a weight on that worker's node.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "host/team.hpp"
#include "runtime/weight_loader.hpp"

namespace ck {

/// Bytes of a packed weight, and their node. With `no_node` they are interleaved over the team's nodes.
struct WeightPiece {
  /// Its index among those given.
  size_t weight;
  int64_t begin;
  int64_t end;
  int node;
};

/// The pieces cover each weight, in order. They follow the groups' sizes, and not the tasks of this plan,
/// since other plans cut theirs differently. Any plan's shares differ from them by less than two tasks.
std::vector<WeightPiece> weight_pieces(const Plan& plan, std::span<const WeightToLoad> weights,
                                       const Team& team);

/// The arena's pages must not be touched yet. Does nothing unless the team spans nodes.
void place_weights(const Plan& plan, std::span<const WeightToLoad> weights, std::byte* arena,
                   const Team& team);

}  // namespace ck
