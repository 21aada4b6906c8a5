// The GGUF container, versions 2 and 3: metadata and a list of tensors, in one file or split over several.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/gguf/metadata.hpp"
#include "formats/stored_tensors.hpp"

namespace ck::gguf {

inline constexpr int64_t max_header_bytes = 100'000'000;
inline constexpr int64_t max_keys = 1 << 16;
inline constexpr int64_t max_tensors = 1 << 17;

/// By its extension, or else by its first bytes.
bool is_gguf(const fs::path& path);

/// For a name such as `x-00002-of-00003.gguf`, those of all three parts. Otherwise the name itself.
std::vector<std::string> part_names(const std::string& name);

/// Whether more bytes are needed to read the header of this one file. False too if it is faulty as it is.
bool ends_within_header(const fs::path& path);

struct File {
  fs::path path;
  Metadata metadata;
  ByName<StoredTensor> tensors;

  /// Reads the headers alone. `path` may be any part of a split model.
  static File read(const fs::path& path);
};

/// Fails, naming it, on a tensor of a type that ckernel lacks.
std::shared_ptr<const StoredTensors> checkpoint_of(const File& file);

}  // namespace ck::gguf
