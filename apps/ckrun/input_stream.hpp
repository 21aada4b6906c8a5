#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace ck::cli {

/// A file, a pipe or a terminal, read from front to back.
class InputStream {
 public:
  /// "-" is standard input.
  explicit InputStream(const std::string& path);

  /// For messages.
  const std::string& name() const { return name_; }
  /// Waits for some bytes, and returns their number: 0 at the end.
  size_t read(std::span<char> into);
  /// Whether read() would have to wait.
  bool is_idle() const;

  /// Of a regular file.
  std::optional<int64_t> size() const { return size_; }
  /// Before the first read: copies anything but a regular file into a temporary one.
  void make_regular();
  /// For a regular file.
  void rewind();

 private:
  int descriptor() const { return fileno(file_.get()); }

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  /// Standard input may be a file of which some is read already.
  int64_t start_ = 0;
  std::optional<int64_t> size_;
};

}  // namespace ck::cli
