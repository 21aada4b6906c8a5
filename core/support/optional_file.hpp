// Files that a folder may lack.
#pragma once

#include "support/file.hpp"
#include "support/json.hpp"

namespace ck {

/// Unlike fs::exists it counts a broken link, so that opening it can say what is wrong.
bool is_present(const fs::path& path);

/// An empty object stands for a file that is not there.
Json load_or_empty(const fs::path& path);

}  // namespace ck
