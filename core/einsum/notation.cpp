#include <algorithm>
#include <charconv>
#include <limits>

#include "einsum/expression.hpp"
#include "support/error.hpp"

namespace ck::einsum {
namespace {

constexpr int64_t max_size = std::numeric_limits<int32_t>::max();
constexpr size_t max_depth = 2 * max_operands;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string without_spaces(std::string_view text) {
  std::string result(text);
  std::erase_if(result, [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; });
  return result;
}

// An empty text has one part, which is empty.
std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t comma = 0; (comma = text.find(',')) != std::string_view::npos; text.remove_prefix(comma + 1))
    parts.push_back(text.substr(0, comma));
  parts.push_back(text);
  return parts;
}

int64_t id_of(Expression& expression, std::string_view name) {
  auto& names = expression.names;
  const auto id = std::ranges::find(names, name) - names.begin();
  if (id == std::ssize(names)) names.emplace_back(name);
  if (names.size() > max_indices) fail("there are more than {} indices", max_indices);
  return id;
}

void add_input(Expression& expression, Ids ids) {
  if (expression.inputs.size() == max_operands) fail("there are more than {} operands", max_operands);
  expression.inputs.push_back(std::move(ids));
}

void check_result(const Expression& expression, const Ids& result, const Ids& available) {
  for (const int64_t id : result) {
    const std::string& name = expression.names[id];
    if (std::ranges::count(available, id) == 0)
      fail("index '{}' is in a result, but in none of its operands", name);
    if (std::ranges::count(result, id) > 1) fail("a result repeats index '{}'", name);
  }
}

// Returns the output's ids.
Ids read_letters(std::string_view text, Expression& expression) {
  const auto read_term = [&](std::string_view term) {
    Ids ids;
    for (const char& letter : term) {
      if (letter == '.') fail("an ellipsis is not supported; give each axis a letter");
      if (!is_letter(letter)) fail("\"{}\" holds something other than the letters a to z and A to Z", term);
      ids.push_back(id_of(expression, {&letter, 1}));
    }
    return ids;
  };
  const size_t arrow = text.find("->");
  Ids all;
  for (const std::string_view term : split_at_commas(text.substr(0, arrow))) {
    add_input(expression, read_term(term));
    all.insert(all.end(), expression.inputs.back().begin(), expression.inputs.back().end());
  }
  if (arrow != std::string_view::npos) {
    Ids output = read_term(text.substr(arrow + 2));
    check_result(expression, output, all);
    return output;
  }
  Ids output;
  for (int64_t id = 0; id < std::ssize(expression.names); ++id) {
    if (std::ranges::count(all, id) == 1) output.push_back(id);
  }
  std::ranges::sort(output, {}, [&](int64_t id) { return expression.names[id]; });
  return output;
}

/// tree = operand ["," operand] "->" ids;  operand = ids | "[" tree "]";  ids = "[" numbers "]"
class TreeReader {
 public:
  TreeReader(std::string_view text, Expression& expression) : rest_(text), expression_(expression) {}

  void read() {
    const Operand root = operation(0);
    if (!rest_.empty()) reject("the end");
    if (!root.is_step || expression_.steps[root.number].result != root.ids) add_step({root}, root.ids);
    // Only now is it known how many inputs come before the steps.
    for (size_t step = 0; step < operands_.size(); ++step) {
      for (const Operand& operand : operands_[step]) {
        expression_.steps[step].operands.push_back(operand.number +
                                                   (operand.is_step ? expression_.inputs.size() : 0));
      }
    }
  }

 private:
  struct Operand {
    bool is_step;
    size_t number;
    /// As written, which after a permutation is not how the tensor is stored.
    Ids ids;
  };

  [[noreturn]] void reject(std::string_view expected) const {
    fail("expected {} {}", expected, rest_.empty() ? "at the end" : fmt::format("at \"{:.20}\"", rest_));
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) reject(fmt::format("\"{}\"", token));
  }

  Ids ids() {
    expect("[");
    Ids result;
    if (take("]")) return result;
    do {
      const size_t digits = std::ranges::find_if_not(rest_, is_digit) - rest_.begin();
      if (digits == 0) reject("an index's number");
      result.push_back(id_of(expression_, rest_.substr(0, digits)));
      rest_.remove_prefix(digits);
    } while (take(","));
    expect("]");
    return result;
  }

  Operand operand(size_t depth) {
    if (!rest_.starts_with("[[")) {
      add_input(expression_, ids());
      return {false, expression_.inputs.size() - 1, expression_.inputs.back()};
    }
    if (depth == max_depth) fail("the tree is more than {} deep", max_depth);
    expect("[");
    Operand result = operation(depth + 1);
    expect("]");
    return result;
  }

  Operand operation(size_t depth) {
    std::vector<Operand> operands{operand(depth)};
    if (depth == 0 && rest_.empty()) return operands.front();
    if (take(",")) operands.push_back(operand(depth));
    if (rest_.starts_with(",")) fail("a node of a tree has at most two operands");
    expect("->");
    const Ids result = ids();
    Ids available;
    for (const Operand& each : operands) available.insert(available.end(), each.ids.begin(), each.ids.end());
    check_result(expression_, result, available);
    // A step reads any order of axes, so a mere permutation costs nothing.
    if (operands.size() == 1 && result.size() == available.size())
      return {operands[0].is_step, operands[0].number, result};
    return add_step(std::move(operands), result);
  }

  Operand add_step(std::vector<Operand> operands, const Ids& result) {
    operands_.push_back(std::move(operands));
    expression_.steps.push_back({.result = result});
    return {true, operands_.size() - 1, result};
  }

  std::string_view rest_;
  Expression& expression_;
  std::vector<std::vector<Operand>> operands_;
};

}  // namespace

ByName<int64_t> read_sizes(std::string_view text) {
  ByName<int64_t> sizes;
  if (text.empty()) return sizes;
  for (const std::string_view entry : split_at_commas(text)) {
    const size_t equals = entry.find('=');
    const bool is_named = equals != std::string_view::npos;
    const std::string name = is_named ? std::string(entry.substr(0, equals)) : std::to_string(sizes.size());
    const std::string_view number = is_named ? entry.substr(equals + 1) : entry;
    int64_t size = 0;
    const auto [end, error] = std::from_chars(number.begin(), number.end(), size);
    if (error != std::errc() || end != number.end() || size < 1 || size > max_size)
      fail("the size in \"{}\" is not a whole number from 1 to {}", entry, max_size);
    if (!sizes.emplace(name, size).second) fail("index '{}' has two sizes", name);
  }
  return sizes;
}

Expression parse(std::string_view notation, std::string_view sizes) {
  const std::string text = without_spaces(notation);
  const bool is_tree = text.starts_with('[');
  Expression expression;
  Ids output;
  if (is_tree) {
    TreeReader(text, expression).read();
  } else {
    output = read_letters(text, expression);
  }
  const ByName<int64_t> given = read_sizes(without_spaces(sizes));
  for (const std::string& name : expression.names) {
    if (!given.contains(name)) fail("index '{}' has no size", name);
    expression.sizes.push_back(given.at(name));
  }
  if (!is_tree) order_contractions(expression, output);
  return expression;
}

}  // namespace ck::einsum
