#include "line_reader.hpp"

#include <algorithm>

#include "support/text_file.hpp"

namespace ck::cli {

LineReader::LineReader(const fs::path& path, int64_t max_line_bytes)
    : file_(path), max_line_bytes_(max_line_bytes) {
  fill();
  if (const std::string_view what = mistaken_format(block_); !what.empty())
    fail("{}: {}", path.string(), what);
  if (block_.starts_with("\xFF\xFE") || block_.starts_with("\xFE\xFF"))
    fail("{}: it is UTF-16 text; save it as UTF-8", path.string());
}

bool LineReader::fill() {
  constexpr int64_t block_bytes = 1 << 16;
  if (used_ < block_.size()) return true;
  block_.resize(std::min(block_bytes, file_.size() - offset_));
  file_.read(offset_, std::as_writable_bytes(std::span(block_)));
  offset_ += std::ssize(block_);
  used_ = 0;
  return !block_.empty();
}

std::optional<LineReader::Line> LineReader::next() {
  while (fill()) {
    Line line{.number = ++lines_};
    for (bool ended = false; !ended && fill();) {
      const std::string_view rest = std::string_view(block_).substr(used_);
      const std::string_view part = rest.substr(0, rest.find('\n'));
      ended = part.size() < rest.size();
      used_ += part.size() + (ended ? 1 : 0);
      if (std::ssize(line.text) <= max_line_bytes_) line.text += part;
    }
    if (std::ssize(line.text) > max_line_bytes_) return line;
    line.text.erase(0, line.text.size() - without_byte_order_mark(line.text).size());
    if (line.text.find_first_not_of(" \t\r") != std::string::npos) return line;
  }
  return std::nullopt;
}

}  // namespace ck::cli
