#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/file.hpp"
#include "support/split_mix.hpp"
#include "train/data/csv_row.hpp"

namespace ck {

struct FilePlace {
  int64_t offset = 0;
  int64_t line = 1;
  /// In a JSON array.
  int64_t item = 1;
};

/// A line, a row, an item of an array, or a piece of a text. Reading from its place gives the same one again.
struct Passage {
  FilePlace place;
  std::string text;
  /// Of a row.
  std::vector<std::string> cells;

  /// Of the text and the place.
  size_t hash() const { return split_mix(std::hash<std::string>()(text), place.offset); }
};

inline bool is_blank_text(std::string_view text) {
  return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

inline constexpr int64_t start_bytes = 1 << 16;
/// That many of the file's bytes, without a byte order mark.
std::string start_of(const InputFile& file);

/// Reads a file passage by passage.
class DataReader {
 public:
  static constexpr size_t max_line_bytes = 32'000'000;

  DataReader(const InputFile& file, FilePlace start) : file_(file), place_(start) {}

  int64_t offset() const { return place_.offset; }
  FilePlace place() const { return place_; }
  /// The next line that is not blank.
  std::optional<Passage> line();
  /// The next row of a table that is not empty. In its cells, each kind of line break becomes LF.
  std::optional<Passage> row(CsvDialect dialect);
  /// The next item of the JSON array that the file is. Only the array's own syntax is checked.
  std::optional<Passage> item();
  /// Some kilobytes of valid UTF-8 that end between two words if they can. Each piece starts with the
  /// last character of the one before. CRLF becomes LF.
  std::optional<Passage> piece();

 private:
  std::string_view ahead() const { return std::string_view(buffer_).substr(used_); }
  bool read_more();
  /// Whether `ahead()` has a byte at that index, once enough is read.
  bool reaches(size_t index);
  [[noreturn]] void refuse(std::string_view cause) const;
  void check_size(size_t size) const;
  void skip(size_t size);
  void skip_mark();
  void skip_white_space();
  size_t size_of_item();
  void close_array();
  /// Takes `size` bytes, and moves on by `advance`.
  Passage take(size_t size, size_t advance, bool may_have_mark);

  const InputFile& file_;
  FilePlace place_;
  std::string buffer_;
  size_t used_ = 0;
};

}  // namespace ck
