#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include <fmt/core.h>

#include "support/markup.hpp"

namespace ck::report {

/// Markup. Only a string literal can bring tags into it, so a name from a graph always stays text.
class Html {
 public:
  Html() = default;

  /// Formats as fmt does, and escapes every argument that is not Html itself or a number.
  template <size_t size, class... Args>
  explicit Html(const char (&format)[size], const Args&... args)
      : text_(fmt::format(fmt::runtime(format), safe(args)...)) {}

  template <size_t size, class... Args>
  void add(const char (&format)[size], const Args&... args) {
    text_ += Html(format, args...).text_;
  }

  const std::string& text() const { return text_; }

 private:
  template <class T>
  static auto safe(const T& value) {
    if constexpr (std::is_same_v<T, Html>) {
      return std::string_view(value.text_);
    } else if constexpr (std::is_arithmetic_v<T>) {
      static_assert(!std::is_same_v<T, char>);
      return value;
    } else {
      return escape_markup(value);
    }
  }

  std::string text_;
};

}  // namespace ck::report
