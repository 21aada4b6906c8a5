#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "chat/chat_template.hpp"
#include "language/generation_config.hpp"
#include "text/tokenizer.hpp"

namespace ck {

namespace grammar {
class Vocabulary;
}
struct ToolSupport;

/// Adds no special token, and keeps the spellings of those in the messages as text.
std::vector<TokenId> encode_rendered(const Tokenizer& tokenizer, const RenderedChat& chat);

/// `path` is a folder or a GGUF file.
Tokenizer tokenizer_at(const fs::path& path);

/// What a model brings besides its weights: the tokenizer, the chat template and how to generate.
class Language {
 public:
  /// `path` is a folder or a GGUF file.
  /// The tokenizer and the template may be absent. Without `chat`, the template is not read.
  /// `generation` is another place for the generation settings, if it is not empty.
  Language(const fs::path& path, bool chat, const fs::path& generation = {});

  /// Null if there is none.
  const Tokenizer* tokenizer() const { return tokenizer_.get(); }
  const std::string& tokenizer_problem() const { return tokenizer_problem_; }
  bool chats() const { return chat_template_.has_value(); }
  /// Only if it chats.
  const ChatTemplate& chat_template() const { return chat_template_.value(); }
  const GenerationConfig& config() const { return config_; }
  /// Those of the configs, and last that of the tokenizer.
  std::vector<TokenId> stop_ids() const;
  /// The well-known ends of a turn that the chat template writes, but that the configs leave out.
  std::vector<TokenId> turn_end_ids() const;

  /// Text to be continued. An empty one becomes the model's start token.
  std::vector<TokenId> encode(std::string_view text) const;
  /// A conversation up to where the assistant speaks. In messages, special tokens' spellings stay text.
  std::vector<TokenId> encode(std::span<const ChatMessage> messages) const;
  std::vector<TokenId> encode(const RenderedChat& chat) const;

  /// Fails if there is none.
  const Tokenizer& required_tokenizer() const;
  /// Both are worked out when they are first needed, by any thread. They need a tokenizer.
  const grammar::Vocabulary& vocabulary() const;
  const ToolSupport& tool_support() const;

 private:
  struct OnDemand;

  GenerationConfig config_;
  std::unique_ptr<const Tokenizer> tokenizer_;
  std::shared_ptr<OnDemand> on_demand_;
  /// Why there is no tokenizer. It only matters once text has to be encoded.
  std::string tokenizer_problem_;
  std::optional<ChatTemplate> chat_template_;
  /// special_tokens_map.json may name another than the config's.
  std::optional<TokenId> stated_eos_;
  /// As in llama.cpp, a GGUF file's BOS begins a chat even if the template leaves it out.
  std::vector<TokenId> chat_start_;
};

}  // namespace ck
