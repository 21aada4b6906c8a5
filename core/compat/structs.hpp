// Between the C structs and a document.
#pragma once

#include <memory>

#include "dialect/document.hpp"

namespace ck::compat {

struct Free {
  void operator()(char* text) const;
};
using CText = std::unique_ptr<char, Free>;

/// A copy from malloc(), or null for an empty text.
CText to_c(const std::string& text);

/// Fails on a count, an index or an enum that is out of range.
dialect::Document to_document(const CKIRV2Graph& graph);
/// `document` is settled.
CKIRV2Graph to_graph(const dialect::Document& document);
void copy_flags(const dialect::Document& document, CKIRV2Graph& graph);
void release(CKIRV2Graph& graph);

}  // namespace ck::compat
