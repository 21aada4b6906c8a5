// Finds a filter, and has those that take a value of any type.
#include "chat/attributes.hpp"
#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

Value default_filter(const Value& value, const Arguments& arguments) {
  const auto [fallback, if_false] =
      arguments.bind({{"default_value", Value::string("")}, {"boolean", Value::boolean(false)}});
  return value.is(Kind::undefined) || (if_false.truthy() && !value.truthy()) ? fallback : value;
}

// The parameters are those of the filter that `transformers` puts in place of Jinja's.
Value json_filter(const Value& value, const Arguments& arguments) {
  const auto [ascii_only, indent, separators, sort_keys] = arguments.bind(
      {{"ensure_ascii", Value()}, {"indent", Value()}, {"separators", Value()}, {"sort_keys", Value()}});
  JsonStyle style{.ascii_only = ascii_only.truthy(), .sort_keys = sort_keys.truthy()};
  if (!indent.is(Kind::none)) {
    style.indent = indent.is_whole() ? repeat(Text(" "), indent.whole()) : repeat(indent.text(), 1);
    style.item_separator = Text(",");
  }
  if (!separators.is(Kind::none)) {
    const Values pair = separators.iterate();
    if (pair.size() != 2) fail("expected 2 separators, found {}", pair.size());
    spend_on_bytes(pair[0].text().size() + pair[1].text().size());
    style.item_separator = pair[0].text();
    style.key_separator = pair[1].text();
  }
  return Value::string(to_json(value, style));
}

Value attr_filter(const Value& value, const Arguments& arguments) {
  const auto [name] = arguments.bind({{"name"}});
  return own_attribute(value, name).value_or(Value::undefined("there is no such attribute"));
}

Value pretty_string(const Value& value) { return Value::string(to_pretty(value)); }

Builtins all_filters() {
  Builtins all{{"attr", attr_filter},
               {"d", default_filter},
               {"default", default_filter},
               {"pprint", without_arguments<pretty_string>},
               {"string", without_arguments<to_string>},
               {"tojson", json_filter}};
  for (const Builtins* group : {&html_filters(), &number_filters(), &sequence_filters(), &text_filters()})
    all.insert(group->begin(), group->end());
  return all;
}

}  // namespace

Builtin find_filter(std::string_view name) {
  static const Builtins filters = all_filters();
  const auto found = filters.find(name);
  return found != filters.end() ? found->second : nullptr;
}

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  const Builtin filter = find_filter(name);
  if (filter == nullptr) fail("there is no filter '{:.40}'", name);
  return filter(value, arguments);
}

}  // namespace ck::jinja
