#include "support/text_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/utf8.hpp"

namespace ck {
namespace {

constexpr std::string_view lfs_pointer = "version https://git-lfs";

constexpr auto formats = std::to_array<std::pair<std::string_view, std::string_view>>({
    {lfs_pointer, "it is a Git LFS pointer, not the file; run `git lfs pull`"},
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

[[noreturn]] void refuse_byte(std::string_view text, size_t offset) {
  throw TextError(
      text, offset,
      fmt::format("not UTF-8 text: it has the byte 0x{:02X}", static_cast<uint8_t>(text[offset])));
}

void make_plain(std::string& text) {
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  check_text(text);
  if (text.find("\r\n") != std::string::npos) text = utf8::replace_all(text, "\r\n", "\n");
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

void check_utf8(std::string_view text) {
  if (const size_t valid = utf8::valid_size(text); valid < text.size()) refuse_byte(text, valid);
}

void check_text(std::string_view text) {
  const size_t valid = utf8::valid_size(text.substr(0, text.find('\0')));
  if (valid == text.size() && !text.starts_with(lfs_pointer)) return;
  // Markup is text, so what is wrong with it lies further on.
  if (const std::string_view what = mistaken_format(text); !what.empty() && text[0] != '<')
    throw TextError(text, 0, what);
  if (utf8::front(text.substr(valid)).state == utf8::Character::State::unfinished)
    throw TextError(text, valid, "it ends early, within a character, or is not UTF-8 text");
  refuse_byte(text, valid);
}

std::string_view without_byte_order_mark(std::string_view bytes) {
  constexpr std::string_view mark = "\uFEFF";
  return bytes.substr(bytes.starts_with(mark) ? mark.size() : 0);
}

std::string plain_text(std::string_view bytes) {
  std::string text(bytes);
  make_plain(text);
  return text;
}

std::string read_text(const fs::path& path, int64_t max_bytes) {
  std::string bytes = read_bytes(path, max_bytes);
  about(path.string(), [&] { make_plain(bytes); });
  return bytes;
}

}  // namespace ck
