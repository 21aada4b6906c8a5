#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "support/file.hpp"

namespace ck::cli {

/// Reads lines of text, of any number.
class LineReader {
 public:
  struct Line {
    /// From 1, with the blank lines counted.
    int64_t number = 0;
    /// Without a byte order mark and a line end. Of a line over the limit, only more than the limit is kept.
    std::string text;
  };
  /// Gives the next bytes, and their number: 0 at the end.
  using Read = std::function<size_t(std::span<char>)>;

  /// Both refuse what is plainly of another format or encoding. The first takes only a regular file.
  LineReader(const fs::path& path, int64_t max_line_bytes);
  LineReader(const std::string& name, Read read, int64_t max_line_bytes);

  /// Passes over blank lines.
  std::optional<Line> next();
  std::optional<Line> next_or_blank();
  /// Whether the next line is here already.
  bool has_line() const { return block_.find('\n', used_) != std::string::npos; }
  /// Up to the end of the last line given.
  int64_t bytes_read() const { return before_block_ + static_cast<int64_t>(used_); }

 private:
  bool fill();

  Read read_;
  int64_t max_line_bytes_;
  int64_t before_block_ = 0;
  int64_t lines_ = 0;
  std::string block_;
  size_t used_ = 0;
  bool ended_ = false;
};

}  // namespace ck::cli
