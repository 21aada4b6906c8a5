#include "emit/output_folder.hpp"

#include "support/error.hpp"

namespace ck {

bool OutputFolder::is_plain_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  return !name.empty() && name.front() != '.' && name.find_first_not_of(allowed) == std::string_view::npos;
}

OutputFolder::OutputFolder(fs::path path, bool overwrite)
    : path_(std::move(path)), staging_(path_ / partial_suffix()), overwrite_(overwrite) {
  std::error_code error;
  made_ = fs::create_directories(path_, error);
  if (!error) fs::create_directory(staging_, error);
  if (error) fail("{}: cannot write into it: {}", path_.string(), error.message());
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  if (made_) fs::remove(path_, ignored);
}

fs::path OutputFolder::claim(const std::string& name) {
  const fs::path target = path_ / name;
  const fs::file_status status = fs::symlink_status(target);
  if (fs::is_directory(status)) fail("{} is a folder", target.string());
  if (fs::exists(status) && !overwrite_) fail(Remedy::overwrite, "{} exists", target.string());
  claimed_.push_back(name);
  return staging_ / name;
}

std::vector<std::string> OutputFolder::commit() {
  std::vector<std::string> written;
  for (const std::string& name : claimed_) {
    if (fs::exists(staging_ / name)) {
      fs::rename(staging_ / name, path_ / name);
      written.push_back(name);
    } else {
      fs::remove(path_ / name);
    }
  }
  made_ = false;
  return written;
}

}  // namespace ck
