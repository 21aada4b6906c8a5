#include "support/optional_file.hpp"

#include <system_error>

namespace ck {

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

Json load_or_empty(const fs::path& path) {
  return is_present(path) ? Json::load(path) : Json::parse("{}", path.string());
}

}  // namespace ck
