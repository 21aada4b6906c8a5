#pragma once

#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace ck::peft {

/// One of Python's regular expressions, for the names of modules.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  /// As re.fullmatch.
  bool matches(std::string_view name) const;

 private:
  std::shared_ptr<const pcre2_real_code_8> code_;
};

}  // namespace ck::peft
