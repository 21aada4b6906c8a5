#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "formats/stored_tensors.hpp"

namespace ck {

/// The tensors of one file. Shapes, types, offsets and the file's size must all agree. Reads no data.
ByName<StoredTensor> list_safetensors(const fs::path& path);

/// The files that a model.safetensors.index.json names. Each lies directly in the index's folder.
std::set<std::string> shard_names(const fs::path& index);
/// The tensors of all those files.
ByName<StoredTensor> list_shards(const fs::path& index);

/// Reads F32, BF16, F16 and I32 as they are, and I64 as int32.
ByName<Tensor> read_tensors(const fs::path& path);
void write_tensors(const fs::path& path, const ByName<Tensor>& tensors);

using ByteSink = std::function<void(std::span<const std::byte>)>;

/// A tensor whose bytes are asked for only when their turn in the file comes.
struct StreamedTensor {
  DType dtype = DType::fp32;
  Shape shape;
  /// Hands them over in order, in pieces of any size.
  std::function<void(const ByteSink&)> produce;
};

/// The file appears only once it is whole. `metadata` goes into its header.
void stream_tensors(const fs::path& path, const ByName<StreamedTensor>& tensors,
                    const ByName<std::string>& metadata = {});
/// Where in its file stream_tensors puts each tensor, if there is no metadata.
ByName<int64_t> stream_offsets(const ByName<StreamedTensor>& tensors);

}  // namespace ck
