#pragma once

#include <optional>

#include "model/family.hpp"
#include "model/gguf/settings.hpp"
#include "model/task.hpp"

namespace ck::gguf {

/// An encoder's end, by the file's pooling type and its tensors. None for a model that is to generate.
std::optional<Readout> read_readout(Settings& settings, const Family& family, const Decoder& model,
                                    Task task);

}  // namespace ck::gguf
