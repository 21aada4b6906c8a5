// Upgrades a file in C-Kernel-Engine's dialect: the decoder that it describes is built natively.
#pragma once

#include "dialect/recognition.hpp"
#include "formats/stored_tensors.hpp"
#include "ir/graph.hpp"

namespace ck {

/// The forward graph, with Llama's tensor names, no biases, and the file's dtypes.
Graph upgrade(const dialect::Description& described);

/// The forward graph for a checkpoint, which supplies what the file leaves out or cannot say.
/// `home` is the checkpoint's folder or GGUF file, and `file` stands for the description in warnings.
Graph upgrade(const dialect::Description& described, const fs::path& file, const StoredTensors& checkpoint,
              const fs::path& home);

}  // namespace ck
