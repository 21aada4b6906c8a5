#include "support/text_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/utf8.hpp"

namespace ck {
namespace {

constexpr std::string_view lfs_pointer = "version https://git-lfs";
constexpr std::string_view in_utf16 = "it is UTF-16 text; save it as UTF-8";

constexpr auto formats = std::to_array<std::pair<std::string_view, std::string_view>>({
    {lfs_pointer, "it is a Git LFS pointer, not the file; run `git lfs pull`"},
    {"\xFF\xFE", in_utf16},
    {"\xFE\xFF", in_utf16},
    {"\x1F\x8B", "it is compressed with gzip"},
    {"\x28\xB5\x2F\xFD", "it is compressed with zstd"},
    {"PK\3\4", "it is a PyTorch or zip archive"},
    {"PAR1", "it is a Parquet file"},
    {"GGUF", "it is a GGUF file"},
    {"<!", "it is a web page"},
    {"<html", "it is a web page"},
});

int64_t column_after(std::string_view before) {
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  return 1 + std::ssize(line) - std::ranges::count_if(line, utf8::is_continuation);
}

}  // namespace

TextError::TextError(std::string_view text, size_t offset, std::string_view why)
    : TextError("", 1 + std::ranges::count(text.substr(0, offset), '\n'),
                column_after(text.substr(0, offset)), why) {}

TextError TextError::in(std::string origin) const { return {origin += ": ", line, column, cause}; }

TextError::TextError(std::string_view prefix, int64_t at_line, int64_t at_column, std::string_view why)
    : Error(fmt::format("{}line {}, column {}: {}", prefix, at_line, at_column, why)),
      line(at_line),
      column(at_column),
      cause(why) {}

std::string_view mistaken_format(std::string_view start) {
  for (const auto& [magic, what] : formats) {
    if (start.starts_with(magic)) return what;
  }
  return {};
}

std::string_view mistaken_format(const InputFile& file) {
  std::string start(std::min(file.size(), std::ssize(lfs_pointer)), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return mistaken_format(start);
}

void check_text(std::string_view text) {
  const size_t valid = utf8::valid_size(text.substr(0, text.find('\0')));
  if (valid == text.size() && !text.starts_with(lfs_pointer)) return;
  // Markup is text, so what is wrong with it lies further on.
  if (const std::string_view what = mistaken_format(text); !what.empty() && text[0] != '<')
    throw TextError(text, 0, what);
  if (text[valid] == '\0') throw TextError(text, valid, "not UTF-8 text: it has a NUL byte, as UTF-16 does");
  throw TextError(text, valid,
                  fmt::format("not UTF-8 text: it has the byte 0x{:02X}, as Latin-1 does; save it as UTF-8",
                              static_cast<uint8_t>(text[valid])));
}

std::string plain_text(std::string bytes) {
  remove_byte_order_mark(bytes);
  check_text(bytes);
  return utf8::replace_all(bytes, "\r\n", "\n");
}

}  // namespace ck
