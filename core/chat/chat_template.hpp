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

namespace ck {

struct ChatMessage {
  std::string role;
  std::string content;
};

struct RenderedChat {
  /// Holds every special token that the model expects, so encode it without adding any.
  std::string text;
  /// The byte ranges [begin, end) of `text` that came from the messages' content: sorted, not empty
  /// and not touching. The spelling of a special token in there is plain text.
  std::vector<std::pair<size_t, size_t>> from_messages;
};

/// A model's Jinja chat template, which renders as it does in `transformers`.
class ChatTemplate {
 public:
  /// `origin` stands for the source in messages. `special_tokens` maps names such as "bos_token" to
  /// their spellings.
  ChatTemplate(std::string_view source, std::string origin,
               std::map<std::string, std::string> special_tokens);

  /// The template of a Hugging Face model folder, if it has one.
  static std::optional<ChatTemplate> load(const fs::path& folder);

  /// Fails with the line and column if the template refuses the messages or passes a limit.
  /// Some templates print the date: pass one `now` for a whole chat to keep its beginning the same.
  RenderedChat render(std::span<const ChatMessage> messages, bool add_generation_prompt,
                      std::time_t now = std::time(nullptr)) const;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace ck
