#pragma once

#include <string>
#include <string_view>

#include "text/token.hpp"

namespace ck {

/// Text with one mark for each byte, which says whether the byte is literal. Marks follow their bytes
/// through normalisation.
struct MarkedView {
  static constexpr char plain = '-', literal = 'L';

  std::string_view text, marks;

  MarkedView slice(TextRange range) const {
    const size_t size = range.end - range.begin;
    return {text.substr(range.begin, size), marks.substr(range.begin, size)};
  }
  bool has_literal() const { return marks.find(literal) != std::string_view::npos; }
};

struct MarkedText {
  std::string text, marks;

  MarkedView view() const { return {text, marks}; }
  void append(MarkedView part) {
    text += part.text;
    marks += part.marks;
  }
  void append(std::string_view part, bool literal) {
    text += part;
    marks.append(part.size(), literal ? MarkedView::literal : MarkedView::plain);
  }
};

}  // namespace ck
