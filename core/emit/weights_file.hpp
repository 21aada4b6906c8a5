#pragma once

#include <span>

#include "formats/safetensors.hpp"
#include "ir/weight_source.hpp"

namespace ck {

/// A safetensors file that holds the weights of lowered graphs in their buffers' names, dtypes and shapes.
class WeightsFile {
 public:
  /// The graphs must outlive it.
  explicit WeightsFile(std::span<const Graph> graphs);

  bool empty() const { return buffers_.empty(); }
  /// From the start of the file. 0 for a buffer that it does not hold.
  int64_t offset(const std::string& name) const { return offsets_.contains(name) ? offsets_.at(name) : 0; }
  /// Holds only a few rows in memory at a time. Fails on a quantised weight.
  void write(const fs::path& path, const WeightSource& source) const;

 private:
  ByName<const Buffer*> buffers_;
  /// Without their data.
  ByName<StreamedTensor> tensors_;
  ByName<int64_t> offsets_;
};

}  // namespace ck
