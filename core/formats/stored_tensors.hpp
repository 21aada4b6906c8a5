// Stored tensors, whatever the format of the files that hold them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ir/weight_source.hpp"
#include "support/file.hpp"

namespace ck {

struct StoredTensor {
  /// Empty for a type that ckernel lacks, which matters only if the tensor is used.
  std::optional<DType> dtype;
  /// The file's own name for the type.
  std::string dtype_name;
  Shape shape;
  std::shared_ptr<const InputFile> file;
  int64_t offset = 0;
};

/// Supplies weights from stored tensors, converting them as they are read.
class StoredTensors final : public WeightSource {
 public:
  /// `path` stands for the checkpoint in messages.
  StoredTensors(fs::path path, ByName<StoredTensor> tensors);

  const fs::path& path() const { return path_; }
  const ByName<StoredTensor>& tensors() const { return tensors_; }
  const StoredTensor& at(std::string_view name) const;
  /// Whether two tensors have the same type, shape and bytes.
  bool identical(std::string_view first, std::string_view second) const;

  void check(const Buffer& weight, const Shape& shape) const override;
  RowReader open(const Buffer& weight, const Shape& shape) const override;

 private:
  fs::path path_;
  ByName<StoredTensor> tensors_;
};

/// A weight without a source reads the tensor of its own name.
Source source_of(const Buffer& weight);

}  // namespace ck
