#include "train/data/table.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
#include <set>
#include <tuple>

#include <boost/json/object.hpp>

#include "support/error.hpp"
#include "support/json_parser.hpp"
#include "support/text_file.hpp"
#include "train/data/json_edit.hpp"

namespace ck {
namespace {

using Cells = std::vector<std::string>;

constexpr std::string_view usual_separators = ",\t;|";
constexpr size_t rows_searched = 50;

std::string_view without_spaces(std::string_view cell) {
  cell = cell.substr(0, cell.find_last_not_of(" \t") + 1);
  // The first of several lines keeps its indent.
  if (cell.find('\n') != std::string_view::npos) return cell;
  return cell.substr(std::min(cell.find_first_not_of(" \t"), cell.size()));
}

int64_t filled_cells(const Cells& cells) { return std::ranges::count_if(cells, std::not_fn(is_blank_text)); }

/// Those before the first fault, without the empty ones.
std::vector<Cells> rows_in(std::string_view text, char separator, bool is_whole) {
  std::vector<Cells> rows;
  try {
    while (!text.empty()) {
      CsvRow row({separator, true});
      text.remove_prefix(row.add(text));
      if (is_whole && !row.is_whole()) row.finish();
      if (Cells cells = row.take_cells(); row.is_whole() && !cells.empty()) rows.push_back(std::move(cells));
    }
  } catch (const Error&) {
    rows.resize(std::min<size_t>(rows.size(), 1));  // Its header may still give a table away.
  }
  return rows;
}

bool is_likely_name(std::string_view cell) {
  constexpr auto names = std::to_array<std::string_view>(
      {"chosen", "content", "id", "label", "rejected", "role", "sentence", "source", "summary", "title"});
  return is_known_column(cell, {}) || std::ranges::count(names, plain_column_name(cell)) > 0;
}

bool holds_table(std::string_view start, char separator, bool is_whole) {
  const std::vector<Cells> rows = rows_in(start, separator, is_whole);
  // Indented text and statements that end with a semicolon have one cell that is filled.
  if (rows.empty() || filled_cells(rows.front()) < 2) return false;
  const Cells& first = rows.front();

  // Prose has a space after its commas and semicolons.
  const auto is_tight = [separator](const Cells& row) {
    const auto is_spaced = [](std::string_view cell) { return cell.starts_with(' '); };
    return separator == '\t' || separator == '|' || std::ranges::none_of(row, is_spaced);
  };
  const auto known = std::ranges::count_if(first, is_likely_name);
  if (known == std::ssize(first) || (known > 0 && is_tight(first))) return true;
  const auto regular = std::ranges::count_if(
      rows, [&](const Cells& row) { return row.size() == first.size() && is_tight(row); });
  return rows.size() >= 2 && 10 * regular >= 9 * std::ssize(rows);
}

/// Excel's first line, such as "sep=;".
std::optional<char> stated_separator(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || plain_column_name(line.substr(0, 4)) != "sep=") return std::nullopt;
  const std::string_view rest = line.substr(5, line.find_first_of("\r\n", 5) - 5);
  const bool is_alone = rest.find_first_not_of("\" ,;\t") == std::string_view::npos;
  return is_alone && line[4] != '"' && line[4] != '\n' && line[4] != '\r' ? std::optional(line[4])
                                                                          : std::nullopt;
}

/// The row that is most like a header, if a file is read with one separator.
struct HeaderGuess {
  char separator = ',';
  std::optional<Passage> row;
  FilePlace after;
  int64_t known_names = 0;
  /// How many rows have as many cells as it. A lone cell counts only if its name is known.
  int64_t alike = 0;
  /// The count of cells that most rows have.
  size_t usual_width = 0;
  /// What ended the search.
  std::exception_ptr failure;

  auto rank() const { return std::tuple(known_names, alike, row ? filled_cells(row->cells) : 0); }
};

int64_t count_known(const Cells& cells, const ColumnNames& given) {
  std::set<std::string> names;
  for (const std::string& cell : cells) {
    if (cell.size() < 1000 && is_known_column(cell, given)) names.insert(plain_column_name(cell));
  }
  return std::ssize(names);
}

HeaderGuess guess_header(const InputFile& file, FilePlace start, char separator, const ColumnNames& given) {
  HeaderGuess guess{separator};
  DataReader reader(file, start);
  std::vector<size_t> sizes;
  try {
    for (int64_t widest = 0; sizes.size() < rows_searched;) {
      const int64_t expected = reader.place().offset;
      std::optional<Passage> row = reader.row({separator});
      if (!row) break;
      sizes.push_back(row->cells.size());
      const bool follows_gap = row->place.offset > expected;
      const int64_t filled = filled_cells(row->cells);
      const bool is_wider = filled > widest;
      widest = std::max(widest, filled);
      // One known word may be chance, in a row of data.
      int64_t known = count_known(row->cells, given);
      const bool heads_one_column = follows_gap && filled == 1 && widest == 1;
      if (known == 1 && !is_wider && !heads_one_column) known = 0;
      if (known > guess.known_names || (known == guess.known_names && is_wider && known < 2)) {
        guess.known_names = known;
        guess.row = std::move(row);
        guess.after = reader.place();
      }
    }
  } catch (const Error&) {
    guess.failure = std::current_exception();
  }
  if (guess.row && (guess.row->cells.size() > 1 || guess.known_names > 0))
    guess.alike = std::ranges::count(sizes, guess.row->cells.size());
  std::ranges::sort(sizes);
  if (!sizes.empty())
    guess.usual_width =
        std::ranges::max(sizes, {}, [&](size_t size) { return std::ranges::count(sizes, size); });
  return guess;
}

bool are_numbers(const ColumnNames& given) {
  const auto is_number = [](const auto& entry) {
    return !entry.second.empty() && entry.second.find_first_not_of("0123456789") == std::string::npos;
  };
  return !given.empty() && std::ranges::all_of(given, is_number);
}

/// A row with more cells than most has a separator in a text, unless such a column is asked for.
Cells numbered_columns(const HeaderGuess& guess, const ColumnNames& given) {
  Cells names;
  while (names.size() < std::max(guess.usual_width, guess.row->cells.size()))
    names.push_back(std::to_string(names.size() + 1));
  const auto is_last = [&](const auto& entry) { return entry.second == names.back(); };
  while (names.size() > guess.usual_width && std::ranges::none_of(given, is_last)) names.pop_back();
  return names;
}

/// Also as pandas writes them, which is no JSON, and must not be learnt as a text.
bool starts_as_messages(std::string_view cell) {
  std::string start(cell.substr(0, 100));
  std::erase_if(start, [](char byte) { return is_blank_text({&byte, 1}); });
  std::ranges::replace(start, '\'', '"');
  return start.starts_with(R"([{"role")") || start.starts_with(R"([{"content")");
}

/// A list or a switch, which a cell can only hold as JSON.
bool holds_json(const Columns& columns, const std::string& column, std::string_view cell) {
  for (const auto& [field, name] : columns.names) {
    if (name != column) continue;
    if (field == Field::input_ids || field == Field::labels) return true;
    return (field == Field::prompt || field == Field::completion || plain_column_name(column) == "prompt") &&
           starts_as_messages(cell);
  }
  return plain_column_name(column) == "attention_mask";
}

}  // namespace

bool is_table(const fs::path& path, std::string_view start, bool is_whole) {
  const std::string extension = plain_column_name(path.extension().string());
  if (extension == ".csv" || extension == ".tsv" || extension == ".psv" || extension == ".tab") return true;
  return stated_separator(start) || std::ranges::any_of(usual_separators, [&](char separator) {
           return holds_table(start, separator, is_whole);
         });
}

Table::Table(const InputFile& file, const ColumnNames& given) {
  std::string separators(usual_separators);
  if (plain_column_name(file.path().extension().string()).starts_with(".t"))
    std::swap(separators[0], separators[1]);
  if (const std::optional<char> stated = stated_separator(start_of(file))) {
    separators = *stated;
    DataReader reader(file, {});
    reader.row({'\0'});
    body_ = reader.place();
  }
  std::vector<HeaderGuess> guesses;
  guesses.reserve(separators.size());
  const bool has_header = !are_numbers(given);
  for (const char separator : separators)
    guesses.push_back(guess_header(file, body_, separator, has_header ? given : ColumnNames()));
  if (std::ranges::any_of(guesses, [](const HeaderGuess& guess) { return !guess.row && !guess.failure; }))
    fail("{}: there is nothing to learn in it", file.path().string());
  const HeaderGuess& best = *std::ranges::max_element(guesses, {}, &HeaderGuess::rank);
  if (best.failure && best.known_names == 0 && best.alike == 0) std::rethrow_exception(best.failure);

  dialect_.separator = best.separator;
  const Cells& cells = best.row->cells;
  if (!has_header) {
    header_ = numbered_columns(best, given);
  } else {
    for (const std::string& cell : cells) header_.emplace_back(without_spaces(cell));
    while (is_blank_text(header_.back())) header_.pop_back();
    header_line_ = best.row->place.line;
    body_ = best.after;
  }
  about(fmt::format("{}: line {}", file.path().string(), best.row->place.line), [&] {
    if (!has_header && best.known_names >= std::ssize(given))
      fail("it looks like a header, so its columns go by their names: {}", list_of_columns(cells));
    columns_ = choose_columns(header_, given);
  });
  // Between a prompt and its completion a space counts, unless the file has one after every separator.
  dialect_.keeps_spaces =
      columns_.form == RecordForm::completion &&
      (header_line_ == 0 || best.row->text.find({best.separator, ' '}) == std::string::npos);
}

std::string Table::description() const {
  const std::map<char, std::string> names{
      {',', "commas"}, {'\t', "tabs"}, {';', "semicolons"}, {'|', "bars"}};
  const auto name = names.find(dialect_.separator);
  return fmt::format("a table with {}{}",
                     header_.size() == 1   ? "one column"
                     : name != names.end() ? name->second
                                           : "its own separator",
                     header_line_ == 0   ? " and no header"
                     : header_line_ == 1 ? ""
                                         : fmt::format(" and its header in line {}", header_line_));
}

std::optional<Passage> Table::next(DataReader& reader) const {
  const auto repeats_header = [&](const Cells& cells) {
    return header_line_ > 0 && header_.size() > 1 && cells.size() >= header_.size() &&
           std::ranges::equal(std::span(cells).first(header_.size()), header_, {}, without_spaces);
  };
  std::optional<Passage> row = reader.row(dialect_);
  while (row && repeats_header(row->cells)) row = reader.row(dialect_);
  return row;
}

void Table::check_width(const Passage& row) const {
  for (size_t i = header_.size(); i < row.cells.size(); ++i) {
    if (is_blank_text(row.cells[i])) continue;
    fail("its cell {} is in no column; put a text that holds the separator in quotes, or name the column",
         i + 1);
  }
  for (const auto& [field, name] : columns_.names) {
    if (is_required(field) && std::ranges::find(header_, name) - header_.begin() >= std::ssize(row.cells))
      fail(R"(it ends before the column "{}"; put a text that holds a line break in quotes)", name);
  }
}

DataRecord Table::record(const Passage& row) const {
  check_width(row);
  boost::json::object object;
  for (size_t i = 0; i < std::min(header_.size(), row.cells.size()); ++i) {
    const std::string_view cell = dialect_.keeps_spaces ? row.cells[i] : without_spaces(row.cells[i]);
    if (is_blank_text(header_[i])) continue;
    boost::json::value& value = object[header_[i]];
    if (is_blank_text(cell)) continue;
    if (plain_column_name(header_[i]) == "enable_thinking") {
      value = about(header_[i], [&] { return parse_json(plain_column_name(cell)); });
    } else if (holds_json(columns_, header_[i], cell)) {
      value = about(header_[i], [&] { return parse_json(cell); });
    } else {
      value = cell;
    }
  }
  return read_data_record(as_record(object), columns_);
}

}  // namespace ck
