#include "chat/chat_template.hpp"

#include <algorithm>

#include "chat/evaluator.hpp"
#include "chat/lexer.hpp"
#include "chat/limits.hpp"
#include "chat/parser.hpp"

namespace ck {

using jinja::Kind;
using jinja::Value;

struct ChatTemplate::Parsed {
  std::string origin;
  std::string source;
  std::map<std::string, std::string> special_tokens;
  jinja::Block root;

  [[noreturn]] void report(const jinja::SourceError& error) const {
    const std::string_view before = std::string_view(source).substr(0, error.offset);
    const auto line = 1 + std::ranges::count(before, '\n');
    const size_t column = jinja::character_offsets(before.substr(before.rfind('\n') + 1)).size();
    fail("{}: line {}, column {}: {}", origin, line, column, error.what());
  }
};

namespace {

Value to_value(std::span<const ChatMessage> messages) {
  if (messages.empty()) fail("the chat has no messages");
  const jinja::Values keys{Value::string("role"), Value::string("content")};
  jinja::Values list;
  for (const auto& [role, content] : messages) {
    const jinja::Values fields{Value::string(role), Value::string(jinja::Text(content, true))};
    jinja::push(list, Value::mapping(Kind::dict, keys, fields));
  }
  return Value::sequence(Kind::list, std::move(list));
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source, std::string origin,
                           std::map<std::string, std::string> special_tokens) {
  if (source.size() > jinja::max_source_bytes) {
    fail("{}: the template is longer than {} bytes", origin, jinja::max_source_bytes);
  }
  Parsed parsed{std::move(origin), jinja::normalize_line_breaks(source), std::move(special_tokens)};
  try {
    parsed.root = jinja::parse(parsed.source);
  } catch (const jinja::SourceError& error) {
    parsed.report(error);
  }
  parsed_ = std::make_shared<const Parsed>(std::move(parsed));
}

RenderedChat ChatTemplate::render(std::span<const ChatMessage> messages, bool add_generation_prompt,
                                  std::time_t now) const {
  jinja::steps_taken = 0;
  jinja::Variables globals{{"messages", about(parsed_->origin, [&] { return to_value(messages); })},
                           {"add_generation_prompt", Value::boolean(add_generation_prompt)},
                           {"tools", Value()},
                           {"documents", Value()}};
  for (const auto& [name, spelling] : parsed_->special_tokens) globals.emplace(name, Value::string(spelling));
  try {
    const jinja::Text text = jinja::render(parsed_->root, globals, now);
    return {std::string(text.view()), text.marked_ranges()};
  } catch (const jinja::SourceError& error) {
    parsed_->report(error);
  }
}

}  // namespace ck
