// A model as a GGUF file will hold it: the architecture's keys, and where each weight lies in the tensors.
#pragma once

#include <string>
#include <vector>

#include "formats/gguf/writer.hpp"
#include "model/gguf/description.hpp"

namespace ck {

struct GgufTensor {
  gguf::TensorEntry entry;
  /// The places among the graph's buffers of those that lie in it. None for a description's `vectors`.
  std::vector<size_t> weights;
};

struct GgufForm {
  /// The graph that the reader makes of the file. Its weights have the names that they have in the source's.
  Graph graph;
  /// In the order of their use, and all fp32.
  std::vector<GgufTensor> tensors;
};

/// Has the model's family fill the description in, and reads the result back. Fails, naming the first thing
/// that differs, unless that gives the same model. `path` stands for the file in messages.
GgufForm find_gguf_form(gguf::Description& description, const fs::path& path);

}  // namespace ck
