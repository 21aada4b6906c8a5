#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "language/reply_plan.hpp"

namespace ck {

inline constexpr std::string_view parameter_open = "<parameter=";
inline constexpr std::string_view parameter_close = "</parameter>";
inline constexpr std::string_view function_close = "</function>";

/// Turns arguments of Notation::tags into JSON, as a ValueReader does others. A string has no quotes there,
/// so only the schema tells `3` from `"3"`.
class TagReader {
 public:
  /// The plan must outlive it.
  TagReader(const Tool& tool, const ReplyPlan& plan)
      : name_(tool.name),
        schema_(tool.parameters),
        valid_(tool.is_enforced ? plan.valid_calls.get() : nullptr) {}

  /// `json` has all that it has given so far.
  size_t read(std::string_view text, std::string& json);
  bool is_done() const { return is_done_; }

 private:
  size_t read_tag(std::string_view text, std::string& json);
  size_t read_value(std::string_view text, std::string& json);
  /// `value_` as what it looks like, if the schema takes that after `json`, and otherwise as a string.
  std::string typed_value(const std::string& json) const;
  /// Whether valid arguments can begin with `json` and one of `bytes`.
  bool may_go_on(const std::string& json, std::string_view bytes) const;

  std::string name_;
  Json schema_;
  /// Null unless the schema is enforced.
  const grammar::Grammar* valid_;
  bool has_parameter_ = false;
  bool is_done_ = false;
  /// Within a value: a bit for each type that it may have.
  std::optional<unsigned> types_;
  /// What has come of it, unless it can only be a string.
  std::string value_;
};

}  // namespace ck
