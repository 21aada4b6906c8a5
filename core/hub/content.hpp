// What the hub says that a file holds, and whether a file on the disk does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/file.hpp"

namespace ck::hub {

/// SHA-256, as a file in LFS or Xet has, or git's SHA-1 of a blob, as any other has.
bool is_hash(std::string_view text);

/// A mirror may leave out either member.
struct Content {
  std::string hash;
  std::optional<int64_t> size;

  /// Reads the whole file if there is a hash. `label` names it in the progress bar.
  bool is_in(const fs::path& path, std::string_view label) const;
};

}  // namespace ck::hub
