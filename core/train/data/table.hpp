#pragma once

#include <string_view>

#include "support/file.hpp"

namespace ck {

/// Whether a file holds rows of fields, as CSV does, by its name or by `start`, its first bytes.
/// `is_whole` says that the file has no more.
bool is_table(const fs::path& path, std::string_view start, bool is_whole);

}  // namespace ck
