// Stored tensors, whatever the format of the files that hold them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ir/source_layout.hpp"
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
  /// Takes the place of reading at `offset`, where the file holds the values in another form than `dtype`'s.
  std::function<void(int64_t first, int64_t count, std::byte* out)> assemble;
  /// For a tensor without a dtype, if its type alone is not the cause. It follows "the tensor is".
  std::string why_unread;

  /// Writes `count` elements from `first` on, in `dtype`. Both are whole blocks.
  void read(int64_t first, int64_t count, std::byte* out) const;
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

  /// The dtype that holds a weight's stored values exactly. The weight must have passed `check`.
  DType stored_dtype(const Buffer& weight) const;

  void check(const Buffer& weight, const Shape& shape) const override;
  RowReader open(const Buffer& weight, const Shape& shape) const override;
  bool reads_in_place(const Buffer& weight) const override { return !source_of(weight).transpose; }
  bool converts(const Buffer& weight) const override { return stored_dtype(weight) != weight.dtype; }

 private:
  fs::path path_;
  ByName<StoredTensor> tensors_;
};

}  // namespace ck
