#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

struct WrapStyle {
  int64_t width;
  bool break_long_words;
  bool break_on_hyphens;
};

/// The lines that Python's textwrap.wrap makes of one, with tabs left as they are.
Values wrap_line(const Text& line, const WrapStyle& style);

}  // namespace ck::jinja
