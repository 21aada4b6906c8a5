#include "train/data/data_format.hpp"

#include "support/error.hpp"
#include "support/text_file.hpp"

namespace ck {

DataFormat::DataFormat(const InputFile& file, ColumnNames given)
    : name_(file.path().string()), given_(std::move(given)), kind_(kind_of(file, !given_.empty())) {
  if (kind_ == Kind::table) table_.emplace(file, given_);
}

DataFormat::Kind DataFormat::kind_of(const InputFile& file, bool has_columns) {
  const std::string start = start_of(file);
  std::string dense = start;
  std::erase_if(dense, [](char byte) { return is_blank_text({&byte, 1}); });
  const std::string extension = plain_column_name(file.path().extension().string());
  if (dense.starts_with("[{\"") || dense.starts_with("[{'") ||
      (extension == ".json" && dense.starts_with('[')))
    return Kind::json_array;
  if (dense.starts_with("{\"") || dense.starts_with("{'") || dense.starts_with("[[{\""))
    return Kind::json_lines;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return Kind::json_lines;
  if (mistaken_format(start).empty() &&
      (has_columns || is_table(file.path(), start, file.size() <= start_bytes)))
    return Kind::table;
  return dense.starts_with("[\"") ? Kind::json_lines : Kind::plain_text;
}

std::string DataFormat::description() const {
  if (table_) return table_->description();
  return is_plain_text() ? "plain text" : kind_ == Kind::json_array ? "a JSON array" : "JSON Lines";
}

std::optional<Passage> DataFormat::next(DataReader& reader) const {
  if (table_) return table_->next(reader);
  return is_plain_text() ? reader.piece() : kind_ == Kind::json_array ? reader.item() : reader.line();
}

// An array is often all in one line.
std::string DataFormat::origin(const Passage& passage) const {
  return fmt::format("{}: line {}{}", name_, passage.place.line,
                     kind_ == Kind::json_array ? fmt::format(", item {}", passage.place.item) : "");
}

DataRecord DataFormat::record(const Passage& passage) const {
  if (table_) return about(origin(passage), [&] { return table_->record(passage); });
  const Json json = parse(passage);
  return about(origin(passage), [&] { return read_data_record(json, columns_of(json, given_)); });
}

Json DataFormat::parse(const Passage& passage) const try {
  return Json::parse(passage.text, "record");
} catch (const TextError& error) {
  if (kind_ == Kind::json_array)
    fail("{}: line {}, item {}: {}", name_, passage.place.line + error.line - 1, passage.place.item,
         error.cause);
  fail("{}, column {}: {} (each line must be one JSON object)", origin(passage), error.column, error.cause);
}

}  // namespace ck
