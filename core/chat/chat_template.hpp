#pragma once

#include <cstddef>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/file.hpp"
#include "support/json.hpp"

namespace ck {

struct ChatMessage {
  std::string role;
  std::string content;
};

/// The arguments of `apply_chat_template` in `transformers`.
struct Chat {
  /// Objects with any keys.
  std::vector<Json> messages;
  /// Lists of objects.
  std::optional<Json> tools;
  std::optional<Json> documents;
  /// An object of further variables, such as enable_thinking.
  std::optional<Json> arguments;
  /// The name under which the template finds the tools.
  std::string tools_variable = "tools";
};

struct RenderedChat {
  /// Byte ranges [begin, end) of `text`: sorted, not empty and not touching.
  using Ranges = std::vector<std::pair<size_t, size_t>>;

  /// Holds every special token that the model expects, so encode it without adding any.
  std::string text;
  /// What came from the messages (but for their roles), the tools and the documents. In a prompt, the
  /// spelling of a special token in there is plain text.
  Ranges from_messages;
  /// The same without what came from the assistant's messages: their content, reasoning and calls.
  Ranges from_others;
};

struct NamedTemplate {
  std::string source;
  std::string origin;
};

/// A model's Jinja chat template, which renders as it does in `transformers`.
class ChatTemplate {
 public:
  /// `origin` stands for the source in messages. `special_tokens` maps names such as "bos_token" to
  /// their spellings.
  ChatTemplate(std::string_view source, std::string origin,
               std::map<std::string, std::string> special_tokens);

  /// A chat with tools gets the template named tool_use, if there is one, and any other the one named
  /// default.
  static ChatTemplate from_named(const std::map<std::string, NamedTemplate>& templates,
                                 const std::string& origin,
                                 const std::map<std::string, std::string>& special_tokens);

  /// The template of a Hugging Face model folder, if it has one.
  static std::optional<ChatTemplate> load(const fs::path& folder);

  /// Fails with the line and column if the template refuses the messages or passes a limit.
  /// Some templates print the date: pass one `now` for a whole chat to keep its beginning the same.
  RenderedChat render(std::span<const ChatMessage> messages, bool add_generation_prompt,
                      std::time_t now = std::time(nullptr)) const;
  RenderedChat render_chat(const Chat& chat, bool add_generation_prompt,
                           std::time_t now = std::time(nullptr)) const;

  /// What a model is to answer. If the rendering holds none of the user's text, each content is given
  /// again as a list of parts, which some templates want, and if that is no better this fails.
  RenderedChat prompt(std::span<const ChatMessage> messages, std::time_t now = std::time(nullptr)) const;
  RenderedChat prompt_for_chat(const Chat& chat, std::time_t now = std::time(nullptr)) const;

  /// Whether the source of the default template holds `text`.
  bool mentions(std::string_view text) const;
  /// Those of the default template.
  const std::string& source() const;
  /// Empty unless there is another for chats with tools.
  std::string_view source_for_tools() const;
  const std::map<std::string, std::string>& special_tokens() const;

 private:
  struct Parsed;

  ChatTemplate() = default;
  const Parsed& parsed_for(const Chat& chat) const;

  std::shared_ptr<const Parsed> parsed_;
  std::shared_ptr<const Parsed> for_tools_;
};

}  // namespace ck
