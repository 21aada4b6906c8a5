#pragma once

#include <string>
#include <string_view>

namespace ck {

/// Appends the byte as it stands in a JSON string.
void append_escaped(std::string& json, char byte);
std::string json_string(std::string_view text);

/// Turns a value that comes in pieces into JSON. Besides JSON, which it leaves as it is, it reads Python's
/// words and single quotes, bare keys, and `(key=value)` as an object.
class ValueReader {
 public:
  /// Between two of `raw_quote`, a string has no escapes.
  explicit ValueReader(std::string raw_quote = {}) : raw_quote_(std::move(raw_quote)) {}

  /// Returns how much of the text it has used. The rest is undecided, or lies after the value. Fails on what
  /// is no value.
  size_t read(std::string_view text, std::string& json);
  bool is_done() const { return due_ == Due::nothing; }

 private:
  enum class Due { value, key, colon, comma, nothing };

  /// Each returns how much it has used, which is 0 if it needs more.
  size_t read_structure(std::string_view text, std::string& json);
  size_t read_item(std::string_view text, std::string& json);
  size_t read_string(std::string_view text, std::string& json);
  void end_value() { due_ = closers_.empty() ? Due::nothing : Due::comma; }

  std::string raw_quote_;
  /// Of the open lists and objects.
  std::string closers_;
  /// The innermost has no item yet.
  bool is_empty_ = false;
  /// What ends the string that is open.
  std::string quote_;
  Due due_ = Due::value;
};

}  // namespace ck
