#pragma once

#include <optional>

#include "model/family.hpp"
#include "model/gguf/description.hpp"
#include "model/task.hpp"

namespace ck::gguf {

/// An encoder's end, by the file's pooling type and its tensors. None for a model that is to generate.
std::optional<Readout> read_readout(Settings& settings, const Family& family, const Decoder& model,
                                    Task task);

/// The reverse, for a model that has a readout. Its vectors get length 1, with a caveat if they had not.
void write_readout(Description& out);

}  // namespace ck::gguf
