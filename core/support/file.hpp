#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace ck {

namespace fs = std::filesystem;

/// A regular file, open for reading at any offset from any thread.
class InputFile {
 public:
  explicit InputFile(fs::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const fs::path& path() const { return path_; }
  int64_t size() const { return size_; }
  /// Fills all of `out`, or fails.
  void read(int64_t offset, std::span<std::byte> out) const;
  /// Fails if the file has been written to since it was opened. One that lost its name is unchanged.
  void check_unchanged() const;

 private:
  fs::path path_;
  int descriptor_;
  int64_t size_ = 0;
  std::timespec written_{};
};

/// A file that appears under its name only once it is complete. A device or a pipe is written in place.
class OutputFile {
 public:
  explicit OutputFile(fs::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Without commit(), leaves what was at the path before.
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  fs::path path_;
  fs::path temporary_;
  int descriptor_;
};

/// The end of a name for something half-written, which no other thread, process or machine will choose.
std::string partial_suffix();

/// The whole file. A larger one than `max_bytes` is refused unread.
std::string read_bytes(const fs::path& path, int64_t max_bytes);

/// Such as "269.1 MB".
std::string format_bytes(int64_t bytes);

}  // namespace ck
