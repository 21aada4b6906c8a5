// Which of a repository's GGUF files a tag such as Q4_K_M stands for.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hub/listing.hpp"

namespace ck::hub {

struct GgufModel {
  /// The file, or the first of its parts.
  std::string path;
  /// Of all its parts.
  std::optional<int64_t> bytes;
};

/// Without the files that only go with a model: projectors, importance matrices and drafts.
std::vector<GgufModel> gguf_models(const Listing& files, std::string_view repository);

/// Those that bear the tag as whole words, in any case, and among them those that it fits best.
std::vector<GgufModel> with_tag(std::span<const GgufModel> models, std::string_view tag);

/// A line for each, with its size.
std::string as_lines(std::span<const GgufModel> models);

}  // namespace ck::hub
