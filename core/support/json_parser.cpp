#include "support/json_parser.hpp"

#include <charconv>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value.hpp>
#include <boost/json/value_stack.hpp>

#include "support/json.hpp"
#include "support/text_file.hpp"

namespace ck {
namespace {

namespace json = boost::json;
using Code = boost::system::error_code;

// A value of two bytes takes 24 in memory, so the limit on a file's size is not enough.
constexpr int64_t max_values = 6'000'000;

/// Boost's own builder can be off in a double's last bit, so that a graph would not come back as it was
/// written.
struct Builder {
  static constexpr size_t max_object_size = json::object::max_size();
  static constexpr size_t max_array_size = json::array::max_size();
  static constexpr size_t max_key_size = json::string::max_size();
  static constexpr size_t max_string_size = json::string::max_size();

  // The text is given whole, so `digits` is the whole number. One that is out of range stays as estimated.
  bool on_double(double estimate, json::string_view digits, Code& error) {
    std::from_chars(digits.data(), digits.data() + digits.size(), estimate);
    return stack.push_double(estimate), count(error);
  }
  bool on_int64(int64_t number, json::string_view, Code& error) {
    return stack.push_int64(number), count(error);
  }
  bool on_uint64(uint64_t number, json::string_view, Code& error) {
    return stack.push_uint64(number), count(error);
  }
  bool on_bool(bool truth, Code& error) { return stack.push_bool(truth), count(error); }
  bool on_null(Code& error) { return stack.push_null(), count(error); }
  bool on_key_part(json::string_view part, size_t, Code&) { return stack.push_chars(part), true; }
  bool on_key(json::string_view rest, size_t, Code&) { return stack.push_key(rest), true; }
  bool on_string_part(json::string_view part, size_t, Code&) { return stack.push_chars(part), true; }
  bool on_string(json::string_view rest, size_t, Code& error) {
    return stack.push_string(rest), count(error);
  }
  bool on_object_end(size_t size, Code& error) { return stack.push_object(size), count(error); }
  bool on_array_end(size_t size, Code& error) { return stack.push_array(size), count(error); }

  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_object_begin(Code&) { return true; }
  static bool on_array_begin(Code&) { return true; }
  static bool on_number_part(json::string_view, Code&) { return true; }
  static bool on_comment_part(json::string_view, Code&) { return true; }
  static bool on_comment(json::string_view, Code&) { return true; }

  bool count(Code& error) {
    if (++values > max_values) error = json::error::array_too_large;
    return values <= max_values;
  }

  json::value_stack stack;
  int64_t values = 0;
};

// The parser may have taken the backslash of the next escape too.
bool ends_in_surrogate(std::string_view text) {
  if (text.ends_with('\\')) text.remove_suffix(1);
  const std::string_view escape = text.substr(text.size() - std::min<size_t>(text.size(), 6));
  return escape.starts_with("\\ud") || escape.starts_with("\\uD");
}

/// The parser stopped between `before` and `rest`.
std::string cause_of(const Code& error, std::string_view before, std::string_view rest) {
  const size_t last = before.find_last_not_of(" \t\r\n");
  if (error == json::error::incomplete) {
    return last == std::string_view::npos ? "it is empty" : "it ends early, as if it were cut off";
  }
  if (error == json::error::too_deep)
    return fmt::format("it is nested too deep; the limit is {}", Json::max_depth);
  if (error == json::error::extra_data) return "more follows the end of the value";
  if (error == json::error::illegal_leading_surrogate || error == json::error::illegal_trailing_surrogate ||
      ends_in_surrogate(before)) {
    return "a \\u escape is one half of a surrogate pair, without the other";
  }
  if (rest.starts_with("NaN") || rest.starts_with("Infinity")) return "it has no NaN or Infinity; write null";
  if (rest.starts_with('/') || rest.starts_with('#')) return "it has no comments";
  if (rest.starts_with('\'')) return "strings need double quotes";
  if (without_byte_order_mark(rest) != rest) return "here is a byte order mark";
  if (rest.empty()) return error.message();
  if (static_cast<unsigned char>(rest[0]) < ' ')
    return "a line break, tab or other control character in a string must be escaped";
  if ((rest[0] == '}' || rest[0] == ']') && last != std::string_view::npos && before[last] == ',') {
    return fmt::format("a comma must not come before '{}'", rest[0]);
  }
  return fmt::format("{} at `{:.20}`", error.message(), rest.substr(0, rest.find_first_of("\r\n")));
}

[[noreturn]] void explain_failure(const Code& error, std::string_view text, size_t offset) {
  if (error == json::error::array_too_large)
    throw TextError(text, offset, fmt::format("its values are over the limit of {}", max_values));
  if (const std::string_view what = mistaken_format(text); !what.empty()) throw TextError(text, 0, what);
  // A cut may fall within a character.
  if (error != json::error::incomplete) check_text(text);
  throw TextError(text, offset,
                  "not valid JSON: " + cause_of(error, text.substr(0, offset), text.substr(offset)));
}

}  // namespace

json::value parse_json(std::string_view text) {
  json::parse_options options;
  options.max_depth = Json::max_depth;
  json::basic_parser<Builder> parser(options);
  parser.handler().stack.reset(json::make_shared_resource<json::monotonic_resource>());
  Code error;
  const size_t consumed = parser.write_some(/*more=*/false, text.data(), text.size(), error);
  if (!error && consumed < text.size()) error = json::error::extra_data;
  if (error) explain_failure(error, text, consumed);
  return parser.handler().stack.release();
}

}  // namespace ck
