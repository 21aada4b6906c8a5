#include "train/data/table.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <vector>

namespace ck {
namespace {

using TableRow = std::vector<std::string_view>;

std::string in_lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

/// A field that starts with a quote may hold separators and line breaks. Blank lines are left out.
std::vector<TableRow> split_rows(std::string_view text, char separator, bool is_whole) {
  std::vector<TableRow> rows;
  TableRow row;
  bool quoted = false;
  for (size_t at = 0, start = 0; at < text.size() + (is_whole ? 1 : 0); ++at) {
    const char letter = at < text.size() ? text[at] : '\n';
    if (letter == '"' && text[start] == '"') quoted = !quoted;
    if (quoted || (letter != separator && letter != '\n' && letter != '\r')) continue;
    row.push_back(text.substr(start, at - start));
    start = at + 1;
    if (letter == separator) continue;
    if (row.size() > 1 || !row.front().empty()) rows.push_back(row);
    row.clear();
  }
  return rows;
}

bool is_column_name(std::string_view field) {
  constexpr auto names = std::to_array<std::string_view>(
      {"answer",   "assistant",   "chosen",   "completion", "content",  "context", "id",
       "input",    "instruction", "label",    "messages",   "output",   "prompt",  "query",
       "question", "rejected",    "response", "role",       "sentence", "source",  "summary",
       "system",   "target",      "text",     "title",      "user"});
  std::string name = in_lower_case(field);
  std::erase_if(name, [](char letter) { return letter == '"' || letter == ' '; });
  return std::ranges::count(names, name) > 0;
}

bool holds_table(std::string_view start, char separator, bool is_whole) {
  const std::vector<TableRow> rows = split_rows(start, separator, is_whole);
  if (rows.empty()) return false;
  const TableRow& first = rows.front();
  // Indented text and statements that end with a semicolon have one field that is filled.
  if (std::ranges::count_if(first, [](std::string_view field) { return !field.empty(); }) < 2) return false;

  // Prose has a space after its commas and semicolons.
  const auto is_tight = [separator](const TableRow& row) {
    const auto is_spaced = [](std::string_view field) { return field.starts_with(' '); };
    return separator == '\t' || separator == '|' || std::ranges::none_of(row, is_spaced);
  };
  const auto known = std::ranges::count_if(first, is_column_name);
  if (known == std::ssize(first) || (known > 0 && is_tight(first))) return true;
  const auto regular = std::ranges::count_if(
      rows, [&](const TableRow& row) { return row.size() == first.size() && is_tight(row); });
  return rows.size() >= 2 && 10 * regular >= 9 * std::ssize(rows);
}

}  // namespace

bool is_table(const fs::path& path, std::string_view start, bool is_whole) {
  const std::string extension = in_lower_case(path.extension().string());
  if (extension == ".csv" || extension == ".tsv" || extension == ".psv" || extension == ".tab") return true;
  return std::ranges::any_of(std::string_view(",\t;|"),
                             [&](char separator) { return holds_table(start, separator, is_whole); });
}

}  // namespace ck
