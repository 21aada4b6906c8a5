// What every test file needs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <boost/test/unit_test.hpp>

#include "support/file.hpp"

namespace ck::test {

/// A path under tests/fixtures.
fs::path fixture(std::string_view relative);
std::string content_of(const fs::path& file);

/// A new folder that is removed with the object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }
  /// Creates the file, and the folders above it.
  fs::path write(std::string_view relative, std::string_view content) const;

 private:
  fs::path path_;
};

/// Sets an environment variable, or with nullptr unsets it, for the life of the object.
class ScopedEnv {
 public:
  ScopedEnv(const char* name, const char* value);
  ScopedEnv(const ScopedEnv&) = delete;
  ScopedEnv& operator=(const ScopedEnv&) = delete;
  ~ScopedEnv();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// For BOOST_TEST: whether `text` holds `part`.
boost::test_tools::assertion_result contains(std::string_view text, std::string_view part);
/// For BOOST_TEST: whether `action` throws an Error whose message holds `part`.
boost::test_tools::assertion_result fails_with(std::string_view part, const std::function<void()>& action);

}  // namespace ck::test
