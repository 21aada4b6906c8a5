// Writes a GGUF file of version 3, from its start to its end.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/gguf/metadata.hpp"
#include "support/file.hpp"

namespace ck::gguf {

struct TensorEntry {
  std::string name;
  DType dtype = DType::fp32;
  Shape shape;

  int64_t bytes() const { return byte_size(dtype, element_count(shape)); }
};

/// Whether a GGUF file can hold tensors of that dtype.
bool has_type_for(DType dtype);

/// The size of the file that a Writer makes of them.
int64_t file_size(const Metadata& metadata, std::span<const TensorEntry> tensors);

/// The file appears under its name only once it is complete.
class Writer {
 public:
  /// Writes the header. Fails on one that the reader would refuse.
  Writer(const fs::path& path, const Metadata& metadata, std::span<const TensorEntry> tensors);

  /// The tensors' bytes, in their order and in pieces of any size. The padding is added here.
  void write(std::span<const std::byte> bytes);
  /// Fails unless all have been written.
  void commit();

 private:
  void pad(int64_t written);

  OutputFile file_;
  std::vector<int64_t> sizes_;
  size_t tensor_ = 0;
  int64_t written_ = 0;
};

}  // namespace ck::gguf
