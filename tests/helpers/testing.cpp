#include "helpers/testing.hpp"

#include <cstdlib>

#include "support/error.hpp"

namespace ck::test {
namespace {

void assign(const char* name, const char* value) {
  if (value == nullptr) {
    unsetenv(name);
  } else {
    setenv(name, value, 1);
  }
}

}  // namespace

fs::path fixture(std::string_view relative) { return fs::path(CKERNEL_FIXTURES) / relative; }

std::string content_of(const fs::path& file) { return read_bytes(file, 1 << 30); }

// The space and the accent put such paths through every test.
TempDir::TempDir() {
  std::string pattern = (fs::temp_directory_path() / "ckernel tést XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot create {}", pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempDir::write(std::string_view relative, std::string_view content) const {
  fs::path path = path_ / relative;
  fs::create_directories(path.parent_path());
  OutputFile file(path);
  file.write(content);
  file.commit();
  return path;
}

ScopedEnv::ScopedEnv(const char* name, const char* value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  assign(name, value);
}

ScopedEnv::~ScopedEnv() { assign(name_, before_ ? before_->c_str() : nullptr); }

boost::test_tools::assertion_result contains(std::string_view text, std::string_view part) {
  boost::test_tools::assertion_result result(text.find(part) != std::string_view::npos);
  if (!result) result.message() << "\"" << part << "\" is not in \"" << text << "\"";
  return result;
}

boost::test_tools::assertion_result fails_with(std::string_view part, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return contains(error.what(), part);
  }
  boost::test_tools::assertion_result result(false);
  result.message() << "no error, where \"" << part << "\" was expected";
  return result;
}

}  // namespace ck::test
