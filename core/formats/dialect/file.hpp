// The dialect's JSON files.
#pragma once

#include "dialect/document.hpp"
#include "support/json.hpp"

namespace ck::dialect {

/// Checks the form of the file, and `settle` its sense. What is derived from the rest is not read:
/// the dimensions, the resolved shapes, the lowering and the memory plan.
Document read_document(const Json& root);
/// Takes the flags and the weights' dtypes from a meta file.
void apply_meta(const Json& meta, Document& document);

struct Lowering {
  const CKMemPlan* plan = nullptr;
  std::string_view mode;
  /// Either is negative for none.
  int tokens = -1;
  int base_context_window = -1;
};

/// Without a plan, only the lowering's tokens count.
void write_document(const Document& document, const Lowering& lowering, const fs::path& file);

}  // namespace ck::dialect
