#pragma once

#include <optional>

#include "train/data/table.hpp"

namespace ck {

/// How a file falls into passages, and how those become records.
class DataFormat {
 public:
  DataFormat(const InputFile& file, ColumnNames given);

  bool is_plain_text() const { return kind_ == Kind::plain_text; }
  /// Such as "JSON Lines".
  std::string description() const;
  /// Where the first passage is looked for.
  FilePlace start() const { return table_ ? table_->body() : FilePlace(); }
  std::optional<Passage> next(DataReader& reader) const;
  /// For messages: the file, and the place in it.
  std::string origin(const Passage& passage) const;
  /// Not for plain text.
  DataRecord record(const Passage& passage) const;

 private:
  enum class Kind { plain_text, json_lines, json_array, table };

  static Kind kind_of(const InputFile& file, bool has_columns);
  Json parse(const Passage& passage) const;

  std::string name_;
  ColumnNames given_;
  Kind kind_;
  std::optional<Table> table_;
};

}  // namespace ck
