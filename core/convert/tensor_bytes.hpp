// Makes a stored tensor from the weights that lie in it: the reverse of formats/stored_rows.hpp.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/source_layout.hpp"
#include "ir/weight_source.hpp"
#include "model/gguf/description.hpp"
#include "runtime/workers.hpp"

namespace ck {

struct TensorPiece {
  /// As its source knows it.
  Buffer weight;
  Shape shape;
  /// Where it goes.
  SourceLayout layout;
  gguf::Reordering order;
};

/// Hands the tensor to `sink` in `dtype`, from its start to its end. The pieces must fill it. Each thread
/// holds a few megabytes of it, or one matrix of a stack, and the bytes do not depend on their count.
void make_tensor(std::span<const TensorPiece> pieces, DType dtype, const WeightSource& source,
                 const Workers& workers, const std::function<void(std::span<const std::byte>)>& sink);

}  // namespace ck
