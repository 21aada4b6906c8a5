#pragma once

#include <memory>
#include <span>

#include "helpers/tensors.hpp"
#include "model/model.hpp"
#include "runtime/sequence.hpp"

namespace ck::test {

/// The names of all the backends that can run a whole model here, emulated ones too.
std::vector<std::string> usable_backends();

/// An engine that uses this backend alone.
std::unique_ptr<Engine> engine_for(Model model, const std::string& backend);

/// The logits of every token, fed in the sequence's chunks.
std::vector<float> all_logits(Sequence& sequence, std::span<const int32_t> tokens);

}  // namespace ck::test
