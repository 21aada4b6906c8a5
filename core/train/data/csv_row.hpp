#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;  // NOLINT(readability-identifier-naming): libcsv's name.

namespace ck {

struct CsvDialect {
  char separator = ',';
  /// Whether spaces belong to a cell that is not in quotes. If so, none may stand around quotes.
  bool keeps_spaces = false;
};

/// Parses one row of a table, which may come in pieces.
class CsvRow {
 public:
  explicit CsvRow(CsvDialect dialect);
  CsvRow(const CsvRow&) = delete;
  CsvRow& operator=(const CsvRow&) = delete;
  ~CsvRow();

  /// Returns how many of the bytes belong to the row. It ends with the first CR or LF outside quotes.
  size_t add(std::string_view bytes);
  /// For the end of the file.
  void finish();
  bool is_whole() const { return whole_; }
  std::vector<std::string> take_cells() { return std::move(cells_); }

 private:
  static void on_cell(void* bytes, size_t size, void* row);
  static void on_end(int terminator, void* row);
  size_t parse(std::string_view bytes);

  std::unique_ptr<csv_parser> parser_;
  std::vector<std::string> cells_;
  bool whole_ = false;
  /// No exception may pass through the library.
  bool overflowed_ = false;
};

}  // namespace ck
