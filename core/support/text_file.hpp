// Telling text from what people take for it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/file.hpp"

namespace ck {

/// A fault at a place in a text. Lines and columns count from 1, and columns count characters.
class TextError : public Error {
 public:
  /// `text` is valid UTF-8 up to `offset`.
  TextError(std::string_view text, size_t offset, std::string_view why);
  /// The same, with the name of the file before the message.
  TextError in(std::string origin) const;

  int64_t line;
  int64_t column;
  std::string cause;

 private:
  TextError(std::string_view prefix, int64_t at_line, int64_t at_column, std::string_view why);
};

/// What a file that could not be read is, if its first bytes tell: "it is a web page". Else empty.
std::string_view mistaken_format(std::string_view start);
std::string_view mistaken_format(const InputFile& file);

/// Each throws a TextError. The first asks for UTF-8, and the second also for no NUL and no Git LFS pointer.
void check_utf8(std::string_view text);
void check_text(std::string_view text);

std::string_view without_byte_order_mark(std::string_view bytes);
/// The checked text of a file, without a byte order mark, and with LF for each CRLF.
std::string plain_text(std::string_view bytes);
/// The same of the file at `path`, which any error names. A larger one than `max_bytes` is refused unread.
std::string read_text(const fs::path& path, int64_t max_bytes);

}  // namespace ck
