#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "text/token.hpp"

struct pcre2_real_code_8;

namespace ck {

/// A regular expression with the meaning that Oniguruma gives it in `tokenizers`, run by PCRE2.
/// Syntax that the two read differently is translated or refused.
class Regex {
 public:
  explicit Regex(std::string_view pattern);

  /// A pattern that matches `text` alone.
  static std::string escape(std::string_view text);

  /// Visits the matches in valid UTF-8, from left to right.
  void for_each_match(std::string_view text, const std::function<void(TextRange)>& visit) const;

 private:
  std::shared_ptr<const pcre2_real_code_8> code_;
};

}  // namespace ck
