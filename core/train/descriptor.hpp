#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/error.hpp"
#include "support/file.hpp"

namespace ck {

/// An open file or folder, for what InputFile and OutputFile do not do.
class Descriptor {
 public:
  Descriptor(fs::path path, int flags)
      : path_(std::move(path)), number_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
    check(number_ >= 0, "open");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }
  void sync() const { check(fsync(number_) == 0, "write"); }
  /// Fails with errno's cause unless the call has succeeded.
  void check(bool succeeded, std::string_view action) const {
    if (succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    fail("{}: cannot {}: {}", path_.string(), action, cause);
  }

 private:
  fs::path path_;
  int number_;
};

}  // namespace ck
