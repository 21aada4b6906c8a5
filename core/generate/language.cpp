#include "generate/language.hpp"

#include "generate/gguf_language.hpp"
#include "support/error.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {

std::vector<TokenId> encode_rendered(const Tokenizer& tokenizer, const RenderedChat& chat) {
  EncodeOptions options{.add_special_tokens = false};
  for (const auto& [begin, end] : chat.from_messages) options.literal.push_back({begin, end});
  return tokenizer.encode(chat.text, options);
}

Language::Language(const fs::path& path, bool chat) {
  if (path.empty()) {
    tokenizer_problem_ = "the model names no folder with a tokenizer.json";
    return;
  }
  const std::optional<gguf::File> file =
      gguf::is_gguf(path) ? std::optional(gguf::File::read(path)) : std::nullopt;
  config_ = file ? gguf::read_generation_config(*file) : load_generation_config(path);
  try {
    tokenizer_ = file ? gguf::read_tokenizer(*file) : load_tokenizer(path);
  } catch (const Error& error) {
    tokenizer_problem_ = error.what();
  }
  if (chat) chat_template_ = file ? gguf::read_chat_template(*file) : ChatTemplate::load(path);
}

std::vector<TokenId> Language::stop_ids() const {
  std::vector<TokenId> ids = config_.stop_ids;
  if (tokenizer_ && config_.eos_token) {
    if (const auto id = tokenizer_->find(*config_.eos_token)) ids.push_back(*id);
  }
  return ids;
}

std::vector<TokenId> Language::encode(std::string_view text) const {
  std::vector<TokenId> ids = required_tokenizer().encode(text);
  if (ids.empty() && config_.bos_id) ids.push_back(*config_.bos_id);
  return ids;
}

std::vector<TokenId> Language::encode(std::span<const ChatMessage> messages) const {
  const RenderedChat chat = chat_template_.value().prompt(messages);
  return encode_rendered(required_tokenizer(), chat);
}

const Tokenizer& Language::required_tokenizer() const {
  if (!tokenizer_) fail("{} (without a tokenizer, give ids with --tokens)", tokenizer_problem_);
  return *tokenizer_;
}

}  // namespace ck
