// CSV and TSV files, as spreadsheets save them.
#pragma once

#include <string_view>

#include "train/data/data_reader.hpp"
#include "train/data/data_record.hpp"

namespace ck {

/// Whether a file holds rows of cells, by its name or by `start`, its first bytes. `is_whole` says that the
/// file has no more.
bool is_table(const fs::path& path, std::string_view start, bool is_whole);

class Table {
 public:
  /// Finds the separator and the header. Columns that are `given` as numbers say that there is no header.
  Table(const InputFile& file, const ColumnNames& given);

  /// Such as "a table with commas, and its header in line 3".
  std::string description() const;
  const Columns& columns() const { return columns_; }
  /// Where the rows start.
  FilePlace body() const { return body_; }
  /// The next row that is neither empty nor the header again, as in files that were joined.
  std::optional<Passage> next(DataReader& reader) const;
  DataRecord record(const Passage& row) const;

 private:
  void check_width(const Passage& row) const;

  CsvDialect dialect_;
  /// Up to the last column that has a name.
  std::vector<std::string> header_;
  /// 0 if there is none.
  int64_t header_line_ = 0;
  FilePlace body_;
  Columns columns_{};
};

}  // namespace ck
