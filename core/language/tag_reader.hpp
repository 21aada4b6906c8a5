#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/json.hpp"

namespace ck {

inline constexpr std::string_view parameter_open = "<parameter=";
inline constexpr std::string_view parameter_close = "</parameter>";
inline constexpr std::string_view function_close = "</function>";

/// Turns arguments of Notation::tags into JSON, as a ValueReader does others. A string has no quotes there,
/// so only the schema tells `3` from `"3"`.
class TagReader {
 public:
  /// With `is_enforced`, the values are known to fit the schema.
  TagReader(Json schema, bool is_enforced) : schema_(std::move(schema)), is_enforced_(is_enforced) {}

  size_t read(std::string_view text, std::string& json);
  bool is_done() const { return is_done_; }

 private:
  size_t read_tag(std::string_view text, std::string& json);
  size_t read_value(std::string_view text, std::string& json);

  Json schema_;
  bool is_enforced_;
  bool has_parameter_ = false;
  bool is_done_ = false;
  /// Within a value: a bit for each type that it may have.
  std::optional<unsigned> types_;
  /// What has come of it, unless it can only be a string.
  std::string value_;
};

}  // namespace ck
