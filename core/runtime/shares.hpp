// Which worker has which of a phase's tasks, and whose it takes next.
#pragma once

#include <cstdint>

#include "support/arithmetic.hpp"

namespace ck {

/// A share ends where the next begins.
constexpr int64_t first_task_of_share(int64_t tasks, int share, int workers) {
  return ceil_div(tasks * share, workers);
}

/// The workers on one NUMA node, or all if they are not told apart.
struct Neighbours {
  int first;
  int end;
};

/// The share that a worker turns to in the given turn: its own, its neighbours', and then all others.
constexpr int share_in_turn(int worker, int turn, Neighbours near, int workers) {
  const int size = near.end - near.first;
  return turn < size ? near.first + (worker - near.first + turn) % size : (near.first + turn) % workers;
}

}  // namespace ck
