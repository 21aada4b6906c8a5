#pragma once

#include "formats/gguf/file.hpp"
#include "model/family.hpp"
#include "model/task.hpp"

namespace ck::gguf {

/// The family that reads such a file.
const Family& read_architecture(const Metadata& metadata);

/// The decoder that the metadata and the list of tensors describe. A key of the architecture that is
/// neither applied nor turned off is refused.
Decoder read_decoder(const File& file, Task task = Task::stated);

}  // namespace ck::gguf
