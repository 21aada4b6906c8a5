#include "grammar/pattern.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <utility>

namespace ck::grammar {
namespace {

using Kind = Expression::Kind;

/// What a class of characters means in each dialect.
struct CharacterClass {
  CodeSet ecma, python;

  static CharacterClass of(char32_t first, char32_t last) { return {{{first, last}}, {{first, last}}}; }
  CharacterClass negated() const { return {all_but(ecma), all_but(python)}; }
  bool is_one() const { return python.size() == 1 && python[0].first == python[0].last; }
};

// A later Unicode may make a digit or a letter of any code point that is now unassigned.
const CharacterClass& shorthand(char letter) {
  static const CodeSet spaces{std::begin(utf8::white_space), std::end(utf8::white_space)};
  static const CharacterClass space{either(both(spaces, all_but({{0x85, 0x85}})), {{0xFEFF, 0xFEFF}}),
                                    either(spaces, {{0x1C, 0x1F}})};
  static const CharacterClass digit{{{'0', '9'}}, either(category("Nd"), category("Cn"))};
  static const CharacterClass word{
      {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}},
      either(either(category("L"), category("N")), either(category("Cn"), {{'_', '_'}}))};
  return letter == 's' ? space : letter == 'd' ? digit : word;
}

class PatternReader {
 public:
  PatternReader(std::string_view pattern, Budget& budget) : rest_(pattern), budget_(&budget) {}

  /// A lookahead right after a first `^` is one more condition on the whole text.
  Automaton read(Matches matches) {
    std::optional<Automaton> conditions;
    if (rest_.starts_with("^(?=") || rest_.starts_with("^(?!")) {
      take("^");
      conditions = read_lookaheads(matches);
    }
    matches_ = matches;
    Expression expression = read_choice(0);
    if (!rest_.empty()) fail("a `)` has no `(`");
    if (!conditions) return searching(expression, matches, *budget_);
    if (expression.parts.size() > 1) fail("a lookahead within one side of `|` is not supported");
    return at_start(std::move(expression)).intersect(*conditions, *budget_);
  }

 private:
  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take_code() {
    if (rest_.empty()) fail("it ends early");
    const utf8::Character next = utf8::front(rest_);
    rest_.remove_prefix(next.size);
    return next.code;
  }

  Automaton at_start(Expression expression) const {
    Expression anchored{Kind::sequence, {Expression{Kind::start}}};
    anchored.parts.push_back(std::move(expression));
    return searching(anchored, matches_, *budget_);
  }

  Automaton read_lookaheads(Matches matches) {
    const Matches opposite = matches == Matches::surely ? Matches::possibly : Matches::surely;
    Automaton all = Automaton::anything();
    for (bool wanted = false; (wanted = take("(?=")) || take("(?!");) {
      matches_ = wanted ? matches : opposite;
      const Automaton ahead = at_start(read_group_body(1));
      all = wanted ? all.intersect(ahead, *budget_) : all.subtract(ahead, *budget_);
    }
    return all;
  }

  Expression read_choice(int depth) {
    if (depth > max_schema_nesting) fail("its groups nest too deep; the limit is {}", max_schema_nesting);
    Expression choice{Kind::choice};
    do {
      budget_->spend(40);
      Expression& sequence = choice.parts.emplace_back();
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')')
        sequence.parts.push_back(read_quantifier(read_atom(depth)));
    } while (take("|"));
    return choice;
  }

  Expression read_group_body(int depth) {
    Expression body = read_choice(depth);
    if (!take(")")) fail("a `(` has no `)`");
    return body;
  }

  Expression read_group(int depth) {
    if (rest_.starts_with("?=") || rest_.starts_with("?!"))
      fail("a lookahead is supported only right after a first `^`");
    if (rest_.starts_with("?<=") || rest_.starts_with("?<!")) fail("a lookbehind is not supported");
    if (take("?<") || take("?P<")) {
      while (take_code() != '>') budget_->spend(1);
    } else if (!take("?:") && rest_.starts_with('?')) {
      fail("`({:.2}` is not supported", rest_);
    }
    return read_group_body(depth + 1);
  }

  Expression read_atom(int depth) {
    budget_->spend(60);
    if (take("(")) return read_group(depth);
    if (take("^")) return {Kind::start};
    if (take("$")) return {Kind::end};
    if (read_counts()) fail("a quantifier has nothing to repeat");
    CharacterClass set;
    if (take(".")) {
      set = CharacterClass{{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}, {{'\n', '\n'}}}.negated();
    } else {
      set = take("[") ? read_class() : read_character();
    }
    return {Kind::character,
            {},
            matches_ == Matches::surely ? both(set.ecma, set.python) : either(set.ecma, set.python)};
  }

  Expression read_quantifier(Expression atom) {
    const auto counts = read_counts();
    if (!counts) return atom;
    // A lazy one matches the same texts.
    if (!take("?") && rest_.starts_with('+')) fail("a possessive quantifier is not supported");
    Expression repeat{Kind::repeat, {}, {}, counts->first, counts->second};
    repeat.parts.push_back(std::move(atom));
    return repeat;
  }

  std::optional<std::pair<int32_t, int32_t>> read_counts() {
    if (take("*")) return {{0, unbounded}};
    if (take("+")) return {{1, unbounded}};
    if (take("?")) return {{0, 1}};
    if (rest_.starts_with("{,")) fail("`{{,` has no one meaning; write `{{0,`");
    const std::string_view before = rest_;
    if (const std::optional<int32_t> min = take("{") ? read_count() : std::nullopt) {
      const int32_t max = take(",") ? read_count().value_or(unbounded) : *min;
      if (take("}")) {
        if (*min > max) fail("the counts {} and {} are out of order", *min, max);
        return {{*min, max}};
      }
    }
    rest_ = before;
    return std::nullopt;
  }

  std::optional<int32_t> read_count() {
    uint32_t count = unbounded;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), count).ptr;
    if (end == rest_.data()) return std::nullopt;
    if (count > max_states) fail("a count is over the limit of {}", max_states);
    rest_.remove_prefix(end - rest_.data());
    return static_cast<int32_t>(count);
  }

  CharacterClass read_class() {
    const bool negated = take("^");
    if (rest_.starts_with(']')) fail("a class that starts with `]` has no one meaning; write `\\]`");
    CharacterClass all;
    while (!take("]")) {
      if (rest_.starts_with("[:")) fail("classes such as `[:alpha:]` are not supported");
      CharacterClass part = read_character();
      if (!rest_.starts_with("-]") && take("-")) {
        const CharacterClass last = read_character();
        if (!part.is_one() || !last.is_one()) {
          // As in `[\w-.]`, the hyphen then stands for itself.
          part = {either(either(part.ecma, last.ecma), {{'-', '-'}}),
                  either(either(part.python, last.python), {{'-', '-'}})};
        } else if (part.ecma[0].first <= last.ecma[0].first) {
          part = CharacterClass::of(part.ecma[0].first, last.ecma[0].first);
        } else {
          fail("a range of characters is out of order");
        }
      }
      budget_->spend(20);
      all.ecma.insert(all.ecma.end(), part.ecma.begin(), part.ecma.end());
      all.python.insert(all.python.end(), part.python.begin(), part.python.end());
    }
    all = {joined(all.ecma), joined(all.python)};
    return negated ? all.negated() : all;
  }

  CharacterClass read_character() {
    const bool escaped = take("\\");
    char32_t code = take_code();
    const bool upper = code >= 'A' && code <= 'Z';
    const bool alphanumeric = upper || (code >= 'a' && code <= 'z') || (code >= '0' && code <= '9');
    if (!escaped || !alphanumeric) return CharacterClass::of(code, code);
    const auto letter = static_cast<char>(code | 0x20);
    if (letter == 'd' || letter == 'w' || letter == 's' || letter == 'p') {
      const CharacterClass set = letter == 'p' ? read_category() : shorthand(letter);
      budget_->spend(8 * set.python.size());
      return upper ? set.negated() : set;
    }
    if (const size_t at = std::u32string_view(U"tnvfr").find(code); at != std::u32string_view::npos) {
      code = static_cast<char32_t>('\t' + at);
    } else if (code == 'x' || code == 'u') {
      code = read_hex(code == 'x' ? 2 : 4);
    } else if (code == '0' && (rest_.empty() || rest_[0] < '0' || rest_[0] > '9')) {
      code = 0;
    } else {
      fail("`\\{}` is not supported", static_cast<char>(code));
    }
    return CharacterClass::of(code, code);
  }

  char32_t read_hex(int digits) {
    uint32_t code = 0;
    const std::string_view hex = rest_.substr(0, digits);
    if (std::from_chars(hex.data(), hex.data() + hex.size(), code, 16).ptr - hex.data() != digits)
      fail("an escape needs {} hexadecimal digits", digits);
    if (code >= 0xD800 && code <= 0xDFFF) fail("a surrogate has no one meaning; write the character itself");
    rest_.remove_prefix(digits);
    return code;
  }

  CharacterClass read_category() {
    const std::string_view name = take("{") ? rest_.substr(0, rest_.find('}')) : "";
    rest_.remove_prefix(name.size());
    budget_->spend(5000);
    const CodeSet set = category(name);
    if (name.empty() || set.empty() || !take("}"))
      fail("`\\p{{{:.20}}}` is not supported; only general categories are, such as `L` and `Nd`", name);
    return {set, set};
  }

  std::string_view rest_;
  Budget* budget_;
  Matches matches_ = Matches::surely;
};

}  // namespace

Automaton compile_pattern(std::string_view pattern, Matches matches, Budget& budget) {
  return PatternReader(pattern, budget).read(matches);
}

// A key lists the nodes of the words' trie that the text has reached, so words that start alike count once.
// It is empty once a word has come.
Automaton holding(std::span<const std::string> words, Budget& budget) {
  using Nodes = std::vector<int32_t>;
  Automaton trie = Automaton::of_words(std::vector<std::string_view>(words.begin(), words.end()), budget);
  if (words.empty()) return trie;
  return Automaton::explore(Nodes{0}, budget, [&](const Nodes& nodes, const auto& add) {
    const auto is_word = [&](int32_t node) { return trie.distance(node) == 0; };
    if (nodes.empty() || std::ranges::any_of(nodes, is_word)) {
      add(0, last_code, Nodes());
      return true;
    }
    std::map<char32_t, Nodes> reached;
    for (const int32_t node : nodes) {
      budget.spend(8 * trie.edges(node).size());
      for (const Automaton::Edge& edge : trie.edges(node))
        reached.try_emplace(edge.first, Nodes{0}).first->second.push_back(edge.target);
    }
    char32_t first = 0;
    for (const auto& [code, next] : reached) {
      if (first < code) add(first, code - 1, Nodes{0});
      add(code, code, next);
      first = code + 1;
    }
    if (first <= last_code) add(first, last_code, Nodes{0});
    return false;
  });
}

}  // namespace ck::grammar
