#include "chat/chat_template.hpp"

#include <algorithm>
#include <mutex>

#include "chat/evaluator.hpp"
#include "chat/lexer.hpp"
#include "chat/limits.hpp"
#include "chat/parser.hpp"
#include "chat/variables.hpp"

namespace ck {

namespace {

RenderedChat with_ranges(const jinja::Text& text) {
  using enum jinja::Mark;
  return {std::string(text.view()), text.ranges_of({user, assistant, other}), text.ranges_of({user, other})};
}

bool holds_user_text(const jinja::Text& text) { return !text.ranges_of({jinja::Mark::user}).empty(); }

}  // namespace

struct ChatTemplate::Parsed {
  std::string origin;
  std::string source;
  std::map<std::string, std::string> special_tokens;
  jinja::Block root;
  /// Why it cannot be rendered. One of several templates fails only the chats that need it.
  std::string problem;
  /// A named template that has tags but never names `messages` is a fixed prompt by design.
  bool is_fixed_prompt = false;
  mutable std::once_flag warned;

  Parsed(std::string_view text, std::string place, std::map<std::string, std::string> tokens)
      : origin(std::move(place)), special_tokens(std::move(tokens)) {
    if (text.size() > jinja::max_source_bytes) {
      problem = fmt::format("{}: the template is longer than {} bytes", origin, jinja::max_source_bytes);
      return;
    }
    source = jinja::normalize_line_breaks(text);
    jinja::steps_taken = 0;
    try {
      root = jinja::parse(source);
    } catch (const jinja::SourceError& error) {
      problem = describe(error);
    }
  }

  void require_usable() const {
    if (!problem.empty()) throw Error(problem);
  }

  std::string describe(const jinja::SourceError& error) const {
    const std::string_view before = std::string_view(source).substr(0, error.offset);
    const auto line = 1 + std::ranges::count(before, '\n');
    const size_t column = jinja::character_offsets(before.substr(before.rfind('\n') + 1)).size();
    return fmt::format("{}: line {}, column {}: {}", origin, line, column, error.what());
  }

  template <class Input>
  jinja::Variables read(const Input& chat) const {
    require_usable();
    jinja::steps_taken = 0;
    return about(origin, [&] { return jinja::variables_of(chat); });
  }

  jinja::Text render(jinja::Variables globals, bool add_generation_prompt, std::time_t now) const {
    globals.emplace("add_generation_prompt", jinja::Value::boolean(add_generation_prompt));
    for (const auto& [name, spelling] : special_tokens) globals.emplace(name, jinja::Value::string(spelling));
    try {
      return jinja::render(root, globals, now);
    } catch (const jinja::SourceError& error) {
      throw Error(describe(error));
    }
  }

  jinja::Text prompt(jinja::Variables globals, std::time_t now) const {
    jinja::Value& messages = globals.at("messages");
    const bool expects_text = about(origin, [&] { return jinja::has_user_text(messages); });
    jinja::Text text = render(globals, true, now);
    if (!expects_text || holds_user_text(text)) return text;
    if (is_fixed_prompt) {
      std::call_once(warned,
                     [&] { warn("{}: the template is a fixed prompt, without the messages", origin); });
      return text;
    }
    jinja::steps_taken = 0;
    messages = about(origin, [&] { return jinja::with_content_in_parts(messages); });
    const std::string dropped = origin + ": the chat template leaves the user's text out of the prompt";
    text = about(dropped, [&] { return render(globals, true, now); });
    if (!holds_user_text(text)) throw Error(dropped);
    return text;
  }
};

ChatTemplate::ChatTemplate(std::string_view source, std::string origin,
                           std::map<std::string, std::string> special_tokens)
    : parsed_(std::make_shared<const Parsed>(source, std::move(origin), std::move(special_tokens))) {
  parsed_->require_usable();
}

ChatTemplate ChatTemplate::from_named(const std::map<std::string, NamedTemplate>& templates,
                                      const std::string& origin,
                                      const std::map<std::string, std::string>& special_tokens) {
  const auto parse = [&](const std::string& name) {
    const auto found = templates.find(name);
    const NamedTemplate named = found != templates.end() ? found->second : NamedTemplate{};
    auto parsed = std::make_shared<Parsed>(named.source, named.origin, special_tokens);
    if (found == templates.end())
      parsed->problem = fmt::format("{}: no template is named \"{}\"", origin, name);
    const auto has = [&](std::string_view part) { return named.source.find(part) != std::string::npos; };
    parsed->is_fixed_prompt = (has("{{") || has("{%")) && !has("messages");
    return parsed;
  };
  ChatTemplate result;
  result.parsed_ = parse("default");
  if (templates.contains("tool_use")) result.for_tools_ = parse("tool_use");
  if (!result.for_tools_) result.parsed_->require_usable();
  return result;
}

const ChatTemplate::Parsed& ChatTemplate::parsed_for(const Chat& chat) const {
  return for_tools_ && chat.tools && !chat.tools->is_null() ? *for_tools_ : *parsed_;
}

bool ChatTemplate::mentions(std::string_view text) const {
  return parsed_->source.find(text) != std::string::npos;
}

const std::string& ChatTemplate::source() const { return parsed_->source; }

std::string_view ChatTemplate::source_for_tools() const {
  return for_tools_ ? std::string_view(for_tools_->source) : std::string_view();
}

const std::map<std::string, std::string>& ChatTemplate::special_tokens() const {
  return parsed_->special_tokens;
}

RenderedChat ChatTemplate::render(std::span<const ChatMessage> messages, bool add_generation_prompt,
                                  std::time_t now) const {
  return with_ranges(parsed_->render(parsed_->read(messages), add_generation_prompt, now));
}

RenderedChat ChatTemplate::render_chat(const Chat& chat, bool add_generation_prompt, std::time_t now) const {
  const Parsed& parsed = parsed_for(chat);
  return with_ranges(parsed.render(parsed.read(chat), add_generation_prompt, now));
}

RenderedChat ChatTemplate::prompt(std::span<const ChatMessage> messages, std::time_t now) const {
  return with_ranges(parsed_->prompt(parsed_->read(messages), now));
}

RenderedChat ChatTemplate::prompt_for_chat(const Chat& chat, std::time_t now) const {
  const Parsed& parsed = parsed_for(chat);
  return with_ranges(parsed.prompt(parsed.read(chat), now));
}

}  // namespace ck
