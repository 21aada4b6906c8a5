// An adapter that exists already, as the start of a run.
#pragma once

#include "model/model.hpp"
#include "train/start/lora.hpp"

namespace ck {

/// Whether `asked` describes the adapter in `folder`: its rank, and its alpha and targets if those are given.
/// If not, a warning says what differs.
bool describes_adapter(const LoraOptions& asked, const fs::path& folder);

/// `base` with the adapter in `folder`, whose own A and B are to be trained. Each module keeps its rank and
/// its scale. Whatever else the adapter holds takes the place of the base's weights, and is frozen.
Lora continue_adapter(const Model& base, const fs::path& folder);

/// Of its settings and of all its tensors.
std::string digest_of(const EarlierAdapter& adapter);

}  // namespace ck
