// What follows `is`.
#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/operators.hpp"
#include "chat/serialize.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

bool leaves_remainder(const Value& value, const Value& divisor, int64_t remainder) {
  return equal(calculate("%", value, divisor), Value::integer(remainder));
}

bool names_test(const Value& value);

// Jinja's undefined has a length and a subscript, and can be called, if only to fail.
const std::map<std::string_view, bool (*)(const Value&)>& plain_tests() {
  static const std::map<std::string_view, bool (*)(const Value&)> table{
      {"boolean", [](const Value& v) { return v.is(Kind::boolean); }},
      {"callable",
       [](const Value& v) {
         return v.is(Kind::undefined) || v.is(Kind::function) || v.is(Kind::macro) || v.is(Kind::loop);
       }},
      {"defined", [](const Value& v) { return !v.is(Kind::undefined); }},
      {"escaped", [](const Value& v) { return v.is_markup(); }},
      {"even", [](const Value& v) { return leaves_remainder(v, Value::integer(2), 0); }},
      {"false", [](const Value& v) { return v.is(Kind::boolean) && !v.truthy(); }},
      {"filter",
       [](const Value& v) { return v.is(Kind::string) && find_filter(v.text().view()) != nullptr; }},
      {"float", [](const Value& v) { return v.is(Kind::real); }},
      {"integer", [](const Value& v) { return v.is(Kind::integer); }},
      {"iterable", [](const Value& v) { return v.is_iterable(); }},
      {"lower", [](const Value& v) { return has_case(to_string(v).text().view(), Case::lower); }},
      {"mapping", [](const Value& v) { return v.is(Kind::dict); }},
      {"none", [](const Value& v) { return v.is(Kind::none); }},
      {"number", [](const Value& v) { return v.is_number(); }},
      {"odd", [](const Value& v) { return leaves_remainder(v, Value::integer(2), 1); }},
      {"sequence",
       [](const Value& v) {
         return v.is(Kind::undefined) || v.is(Kind::string) || v.is_indexed() || v.is(Kind::dict);
       }},
      {"string", [](const Value& v) { return v.is(Kind::string); }},
      {"test", names_test},
      {"true", [](const Value& v) { return v.is(Kind::boolean) && v.truthy(); }},
      {"undefined", [](const Value& v) { return v.is(Kind::undefined); }},
      {"upper", [](const Value& v) { return has_case(to_string(v).text().view(), Case::upper); }},
  };
  return table;
}

// Empty if the test is no comparison.
std::string_view symbol_of_test(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> comparisons[] = {
      {"eq", "=="}, {"equalto", "=="}, {"ne", "!="},         {"lt", "<"},  {"lessthan", "<"},
      {"le", "<="}, {"gt", ">"},       {"greaterthan", ">"}, {"ge", ">="}, {"in", "in"}};
  for (const auto& [test, symbol] : comparisons) {
    if (name == test || name == symbol) return symbol;
  }
  return {};
}

bool names_test(const Value& value) {
  if (!value.is(Kind::string)) return false;
  const std::string_view name = value.text().view();
  return plain_tests().contains(name) || !symbol_of_test(name).empty() || name == "sameas" ||
         name == "divisibleby";
}

}  // namespace

bool apply_test(std::string_view name, const Value& value, const Arguments& arguments) {
  if (const auto plain = plain_tests().find(name); plain != plain_tests().end()) {
    arguments.expect_none();
    return plain->second(value);
  }
  if (name == "sameas") return value.is_same(arguments.bind({{"other"}})[0]);
  if (name == "divisibleby") return leaves_remainder(value, arguments.bind({{"num"}})[0], 0);
  const std::string_view symbol = symbol_of_test(name);
  if (symbol.empty()) fail("there is no test '{:.40}'", name);
  return compare(symbol, value, arguments.bind({{"seq"}})[0]);
}

}  // namespace ck::jinja
