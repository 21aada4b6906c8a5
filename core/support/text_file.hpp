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

/// Throws a TextError unless `text` is UTF-8 with no NUL, and no Git LFS pointer.
void check_text(std::string_view text);

/// The checked text of a file, without a byte order mark, and with LF for each CRLF.
std::string plain_text(std::string bytes);

}  // namespace ck
