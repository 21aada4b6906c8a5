// From a record as users have it to one of the few forms that are encoded.
#pragma once

#include <optional>
#include <vector>

#include "support/json.hpp"
#include "train/data/columns.hpp"

namespace ck {

struct DataRecord {
  Columns columns{};
  /// Those that have no effect.
  std::vector<std::string> ignored;
  /// It has "input_ids", "messages", "text", or "prompt" and "completion". There is none if the record's
  /// question or answer is empty.
  std::optional<Json> content;
  /// Whether it has no-break spaces, or accents apart from their letters, which look like other text.
  bool has_lookalikes = false;
};

/// The keys "input_ids", "messages" and "text" count before all others, unless columns are `given`.
Columns columns_of(const Json& record, const ColumnNames& given);
DataRecord read_data_record(const Json& record, Columns columns);

}  // namespace ck
