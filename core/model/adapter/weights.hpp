// The values of a model that has an adapter.
#pragma once

#include <memory>

#include "model/adapter/adaptation.hpp"

namespace ck::peft {

/// Reads each weight from where its source says.
std::shared_ptr<const WeightSource> with_adapter_tensors(std::shared_ptr<const WeightSource> base,
                                                         std::shared_ptr<const StoredTensors> adapter);

/// The weights of `adaptation.graph`, by their names, with the updates added in. `parts` supplies both.
std::shared_ptr<const WeightSource> merged_weights(std::shared_ptr<const WeightSource> parts,
                                                   Adaptation adaptation);

}  // namespace ck::peft
