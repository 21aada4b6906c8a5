// Reads weights and packs them into the memory that has been set aside for them.
#pragma once

#include <functional>
#include <span>

#include "ir/weight_source.hpp"
#include "plan/plan.hpp"
#include "runtime/workers.hpp"

namespace ck {

struct WeightToLoad {
  const Buffer* buffer;
  const Resident* resident;
  /// Where it goes in the arena.
  int64_t offset;

  int64_t end() const { return offset + resident->bytes; }
};

/// `weights` have passed the source's check, and are in the order of their offsets. `arena` starts a huge
/// page and holds zeros. If several weights cannot be read, the error is that of the first. `keep` gets
/// the weights that are whole, also if the work fails or is interrupted later.
void load_weights(const WeightSource& source, std::span<const WeightToLoad> weights, std::byte* arena,
                  const Workers& workers, const std::function<void(const WeightToLoad&)>& keep);

}  // namespace ck
