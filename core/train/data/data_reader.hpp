#pragma once

#include <optional>
#include <string>

#include "support/file.hpp"
#include "support/split_mix.hpp"

namespace ck {

struct FilePlace {
  int64_t offset = 0;
  int64_t line = 1;
};

/// A line, or a piece of a text. Reading from its place gives the same one again.
struct Passage {
  FilePlace place;
  std::string text;

  /// Of the text and the place.
  size_t hash() const { return split_mix(std::hash<std::string>()(text), place.offset); }
};

/// Reads a file passage by passage.
class DataReader {
 public:
  static constexpr size_t max_line_bytes = 32'000'000;

  DataReader(const InputFile& file, FilePlace start) : file_(file), place_(start) {}

  int64_t offset() const { return place_.offset; }
  /// The next line that is not blank.
  std::optional<Passage> line();
  /// Some kilobytes of valid UTF-8 that end between two words if they can. Each piece starts with the
  /// last character of the one before. CRLF becomes LF.
  std::optional<Passage> piece();

 private:
  std::string_view ahead() const { return std::string_view(buffer_).substr(used_); }
  bool read_more();
  /// Takes `size` bytes, and moves on by `advance`.
  Passage take(size_t size, size_t advance, bool may_have_mark);

  const InputFile& file_;
  FilePlace place_;
  std::string buffer_;
  size_t used_ = 0;
};

}  // namespace ck
