#include "language/reply_grammar.hpp"

#include <algorithm>
#include <utility>

#include "language/tag_reader.hpp"

namespace ck {
namespace {

using grammar::Rule;
using Rules = std::vector<Rule>;
using Texts = std::vector<std::string>;

/// Enough for the indentation of a list of calls.
constexpr int widest_gap = 12;

class ReplyGrammar {
 public:
  ReplyGrammar(const ReplyPlan& plan, const Tokenizer& tokenizer, bool is_chat)
      : plan_(plan), tokenizer_(tokenizer), is_chat_(is_chat), syntax_(tokenizer, is_chat, plan.format) {}

  std::shared_ptr<const grammar::Grammar> finish(ReplyStart start) && {
    const Rule root = syntax_.reasoning.channels ? messages(start)
                      : plan_.is_forced()        ? forced(start)
                                                 : open();
    return std::move(rules_).finish(root);
  }

 private:
  // Text, in which calls may stand anywhere. The parser alone tells reasoning from the answer.
  Rule open() {
    const CallFormat& format = *syntax_.calls;
    const Rule piece =
        text_without(!plan_.may_call() && !format.tag.empty() ? Texts{format.tag} : triggers());
    Rules passing;
    for (const char byte : syntax_.reasoning.open + syntax_.reasoning.close + format.prelude) {
      if (Markers::is_code(byte)) passing.push_back(exactly({&byte, 1}));
    }
    const Rule text =
        passing.empty()
            ? piece
            : rules_.sequence({piece, rules_.repeat(rules_.sequence({rules_.choice(passing), piece}))});
    if (!plan_.may_call()) return text;
    return rules_.sequence({text, plan_.has_one_call ? rules_.optional(calls())
                                                     : rules_.repeat(rules_.sequence({calls(), text}))});
  }

  // A call may begin before the reasoning has been closed.
  Rule forced(ReplyStart start) {
    Rules answers;
    std::optional<Rule> all_calls;
    if (plan_.may_call()) {
      const Rule first = calls();
      const std::string& prelude = syntax_.calls->prelude;
      all_calls =
          plan_.has_one_call
              ? first
              : rules_.sequence({first, rules_.repeat(rules_.sequence({rules_.whitespace(), first}))});
      answers.push_back(Markers::has_code(prelude)
                            ? rules_.sequence({rules_.optional(exactly(prelude)), *all_calls})
                            : *all_calls);
    }
    if (plan_.choice != ReplyPlan::Choice::required) answers.push_back(rules_.json(*plan_.schema));
    const Rule answer = rules_.choice(answers);
    const Rule spaced_answer = rules_.sequence({rules_.whitespace(), answer});
    if (start == ReplyStart::answer) return is_chat_ ? answer : spaced_answer;

    Texts ends = plan_.may_call() ? triggers() : Texts();
    ends.push_back(syntax_.reasoning.close);
    Rules after{rules_.sequence({exactly(syntax_.reasoning.close), spaced_answer})};
    if (all_calls) after.push_back(*all_calls);
    const Rule reasoned = rules_.sequence({text_without(ends), rules_.choice(after)});
    if (start == ReplyStart::reasoning) return reasoned;
    return rules_.choice(
        {answer, rules_.sequence({rules_.whitespace(), exactly(syntax_.reasoning.open), reasoned})});
  }

  Rule messages(ReplyStart start) {
    const Channels& tokens = *syntax_.reasoning.channels;
    const Rule text = text_without({tokens.start, tokens.channel, tokens.end});
    const Rule answer = plan_.schema ? rules_.json(*plan_.schema) : text;
    if (start == ReplyStart::answer) return answer;
    Rules asides{exactly("analysis")};
    if (!plan_.is_forced()) asides.push_back(exactly("commentary"));
    const Rule aside =
        rules_.sequence({exactly(tokens.channel), rules_.choice(asides), exactly(tokens.message), text,
                         exactly(tokens.end + tokens.start + "assistant")});
    Rules lasts;
    if (plan_.may_call()) lasts.push_back(calls());
    if (plan_.choice != ReplyPlan::Choice::required) {
      lasts.push_back(rules_.sequence({exactly(tokens.channel + "final"),
                                       rules_.optional(exactly(' ' + tokens.constrain + "json")),
                                       exactly(tokens.message), answer}));
    }
    return rules_.sequence({rules_.repeat(aside), rules_.choice(lasts)});
  }

  /// The texts after which there is no way back from a call. Without a tag, only a tool's name tells.
  Texts triggers() const {
    const CallFormat& format = *syntax_.calls;
    if (!format.tag.empty()) return format.openers;
    Texts texts;
    for (const std::string& opener : format.openers) {
      for (const Tool& tool : plan_.tools) texts.push_back(opener + tool.name + format.middles[0][0]);
    }
    return texts;
  }

  /// One call, or one list of them.
  Rule calls() {
    const CallFormat& format = *syntax_.calls;
    const Rule middle = any_pattern(format.middles);
    const Rule unchecked = rules_.sequence({middle, any_arguments()});
    Rules tools;
    for (const Tool& tool : plan_.tools) {
      Rule rest = tool.is_enforced ? rules_.sequence({middle, arguments(tool.parameters)}) : unchecked;
      if (format.no_arguments && !tool.is_enforced && !tool.parameters.find("required"))
        rest = rules_.choice({rest, pattern(*format.no_arguments)});
      tools.push_back(rules_.sequence({rules_.text(tool.name), rest}));
    }
    const Rule call =
        rules_.sequence({pattern(format.head), rules_.choice(tools), any_pattern(format.tails)});
    Rules openers;
    for (const std::string& opener : format.openers) openers.push_back(exactly(opener));
    Rules parts{rules_.choice(openers), call};
    if (!format.separator.empty() && !plan_.has_one_call)
      parts.push_back(rules_.repeat(rules_.sequence({pattern(format.separator), call})));
    parts.push_back(pattern(format.closer));
    return rules_.sequence(parts);
  }

  Rule arguments(const Json& schema) {
    const CallFormat& format = *syntax_.calls;
    if (format.notation == Notation::python) {
      const grammar::TagStyle style{
          .before = [&](std::string_view name) { return rules_.text(std::string(name) + '='); },
          .between = pattern(", "),
          .bare_strings = false,
          .values = {.python_words = true}};
      return rules_.sequence({rules_.text("("), rules_.tagged_properties(schema, style), rules_.text(")")});
    }
    if (format.notation == Notation::tags) {
      const grammar::TagStyle style{
          .before =
              [&](std::string_view name) {
                return rules_.text(fmt::format("{}{}>\n", parameter_open, name));
              },
          .after = rules_.text(fmt::format("\n{}\n", parameter_close)),
          .values = {.banned = {std::string(parameter_close)}, .python_words = true}};
      return rules_.sequence(
          {rules_.text("\n"), rules_.tagged_properties(schema, style), rules_.text(function_close)});
    }
    if (format.notation == Notation::json) return rules_.json(schema, {.only_objects = true});
    const std::string& quote = plan_.format->quote;
    const TokenId quote_token = tokenizer_.find(quote).value();
    return rules_.json(schema, {.quote = quote_token, .banned = {quote}, .only_objects = true});
  }

  Rule any_arguments() {
    const Json anything = Json::parse("{}", "any arguments");
    if (syntax_.calls->notation == Notation::tags) {
      const Rule parameter =
          rules_.sequence({rules_.text(parameter_open), rules_.text_until(">", {"<", "\n"}),
                           rules_.text_until(parameter_close), rules_.whitespace()});
      return rules_.sequence({rules_.whitespace(), rules_.repeat(parameter), rules_.text(function_close)});
    }
    if (syntax_.calls->notation != Notation::python) return arguments(anything);
    const Rule plain = rules_.free_text({"'", "\\"});
    const Rule escape = rules_.sequence({rules_.text("\\"), any_of(R"('"\nrt)")});
    const Rule quoted = rules_.sequence(
        {rules_.text("'"), plain, rules_.repeat(rules_.sequence({escape, plain})), rules_.text("'")});
    const Rule argument =
        rules_.sequence({rules_.repeat(any_of(std::string(letters_and_digits) + "_-"), 1), rules_.text("="),
                         rules_.choice({quoted, rules_.json(anything, {.python_words = true})})});
    const Rule list = rules_.sequence({argument, rules_.repeat(rules_.sequence({pattern(", "), argument}))});
    return rules_.sequence({rules_.text("("), rules_.optional(list), rules_.text(")")});
  }

  /// Free text has no special token anyway.
  Rule text_without(Texts markers) {
    std::erase_if(markers, Markers::has_code);
    return rules_.free_text(markers);
  }

  Rule exactly(std::string_view coded) {
    Rules parts;
    while (!coded.empty()) {
      const size_t size = std::ranges::find_if(coded, Markers::is_code) - coded.begin();
      parts.push_back(size == 0 ? rules_.token(syntax_.markers.token_of(coded[0]))
                                : rules_.text(coded.substr(0, size)));
      coded.remove_prefix(std::max<size_t>(size, 1));
    }
    return rules_.sequence(parts);
  }

  Rule pattern(std::string_view symbols) {
    Rules parts;
    std::string run;
    for (const char symbol : symbols) {
      if (!is_gap(symbol) && symbol != '*') {
        run += symbol == '^' ? ' ' : symbol;
        continue;
      }
      parts.push_back(exactly(std::exchange(run, {})));
      parts.push_back(symbol == '*' ? any_of(letters_and_digits) : rules_.whitespace(widest_gap));
    }
    parts.push_back(exactly(run));
    return rules_.sequence(parts);
  }

  Rule any_pattern(const Texts& patterns) {
    Rules alternatives;
    for (const std::string& symbols : patterns) alternatives.push_back(pattern(symbols));
    return rules_.choice(alternatives);
  }

  Rule any_of(std::string_view bytes) {
    Rules alternatives;
    for (const char byte : bytes) alternatives.push_back(rules_.text({&byte, 1}));
    return rules_.choice(alternatives);
  }

  const ReplyPlan& plan_;
  const Tokenizer& tokenizer_;
  bool is_chat_;
  ReplySyntax syntax_;
  grammar::Builder rules_;
};

}  // namespace

std::shared_ptr<const grammar::Grammar> reply_grammar(const ReplyPlan& plan, const Tokenizer& tokenizer,
                                                      bool is_chat, ReplyStart start) {
  return ReplyGrammar(plan, tokenizer, is_chat).finish(start);
}

std::shared_ptr<const grammar::Grammar> valid_calls_grammar(const ReplyPlan& plan) {
  if (!plan.may_call() || plan.format->notation != Notation::tags) return nullptr;
  grammar::Builder rules;
  Rules calls;
  for (const Tool& tool : plan.tools) {
    if (tool.is_enforced)
      calls.push_back(
          rules.sequence({rules.text(tool.name), rules.json(tool.parameters, {.only_objects = true})}));
  }
  if (calls.empty()) return nullptr;
  const Rule root = rules.choice(calls);
  return std::move(rules).finish(root);
}

}  // namespace ck
