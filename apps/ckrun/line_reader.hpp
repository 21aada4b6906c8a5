#pragma once

#include <optional>
#include <string>

#include "support/file.hpp"

namespace ck::cli {

/// Reads the lines of a file of any size, and passes over those that are blank.
class LineReader {
 public:
  struct Line {
    /// From 1, with the blank lines counted.
    int64_t number = 0;
    /// Without a byte order mark. Of a line over the limit, only more than the limit is kept.
    std::string text;
  };

  /// Refuses a file that is plainly of another format or encoding.
  LineReader(const fs::path& path, int64_t max_line_bytes);

  std::optional<Line> next();

 private:
  bool fill();

  InputFile file_;
  int64_t max_line_bytes_;
  int64_t offset_ = 0;
  int64_t lines_ = 0;
  std::string block_;
  size_t used_ = 0;
};

}  // namespace ck::cli
