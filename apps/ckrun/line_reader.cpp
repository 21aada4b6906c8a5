#include "line_reader.hpp"

#include <algorithm>
#include <memory>

#include "support/text_file.hpp"
#include "support/utf8.hpp"

namespace ck::cli {
namespace {

LineReader::Read reader_of(const fs::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  if (const std::string_view what = mistaken_format(*file); !what.empty())
    fail("{}: {}", path.string(), what);
  return [file, offset = int64_t{0}](std::span<char> into) mutable {
    into = into.first(std::min(std::ssize(into), file->size() - offset));
    file->read(offset, std::as_writable_bytes(into));
    offset += std::ssize(into);
    return into.size();
  };
}

}  // namespace

LineReader::LineReader(const fs::path& path, int64_t max_line_bytes)
    : LineReader(path.string(), reader_of(path), max_line_bytes) {}

LineReader::LineReader(const std::string& name, Read read, int64_t max_line_bytes)
    : read_(std::move(read)), max_line_bytes_(max_line_bytes) {
  fill();
  if (block_.starts_with("\xFF\xFE") || block_.starts_with("\xFE\xFF"))
    fail("{}: it is UTF-16 text; save it as UTF-8", name);
  // A text may well begin with "GGUF" or "<html", so a format's first bytes are not enough.
  const std::string_view start = std::string_view(block_).substr(0, 256);
  const std::string_view what = mistaken_format(start);
  if (!what.empty() && (start.find('\0') != std::string::npos ||
                        utf8::valid_size(start) + 4 <= start.size() || start.starts_with("version ")))
    fail("{}: {}", name, what);
}

bool LineReader::fill() {
  constexpr size_t block_bytes = size_t{1} << 16;
  if (used_ < block_.size() || ended_) return !ended_;
  before_block_ += std::ssize(block_);
  block_.resize(block_bytes);
  block_.resize(read_(block_));
  used_ = 0;
  ended_ = block_.empty();
  return !ended_;
}

std::optional<LineReader::Line> LineReader::next_or_blank() {
  if (!fill()) return std::nullopt;
  Line line{.number = ++lines_};
  bool ended = false;
  while (!ended && fill()) {
    const std::string_view rest = std::string_view(block_).substr(used_);
    const std::string_view part = rest.substr(0, rest.find('\n'));
    ended = part.size() < rest.size();
    used_ += part.size() + (ended ? 1 : 0);
    if (std::ssize(line.text) <= max_line_bytes_) line.text += part;
  }
  if (std::ssize(line.text) > max_line_bytes_) return line;
  line.text.erase(0, line.text.size() - without_byte_order_mark(line.text).size());
  if (!ended && line.text.empty()) return std::nullopt;
  if (line.text.ends_with('\r')) line.text.pop_back();
  return line;
}

std::optional<LineReader::Line> LineReader::next() {
  std::optional<Line> line = next_or_blank();
  const auto is_blank = [&] {
    return std::ssize(line->text) <= max_line_bytes_ &&
           line->text.find_first_not_of(" \t\r") == std::string::npos;
  };
  while (line && is_blank()) line = next_or_blank();
  return line;
}

}  // namespace ck::cli
