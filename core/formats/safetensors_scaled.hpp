// Quantised safetensors, which keep a matrix's codes and its scales in two tensors.
#pragma once

#include <cstdint>
#include <functional>

#include "formats/stored_tensors.hpp"

namespace ck {

/// The part of a matrix that shares a scale.
struct ScaleBlock {
  int64_t rows = 0;
  int64_t columns = 0;
};

/// Makes X_blocks and X_scales one tensor X of dtype mxfp4. Makes an F8_E4M3 tensor and its scales one of
/// dtype fp8, or of fp32 if runs of 32 do not fit its rows and scales. Scales of activations are dropped.
/// A pair that does not fit gives a tensor that cannot be read, and says why. `fp8_block` is called if
/// the shapes leave it open, and may fail.
void join_scales(ByName<StoredTensor>& tensors, const std::function<ScaleBlock()>& fp8_block);

}  // namespace ck
