#include "language/language.hpp"

#include <algorithm>
#include <mutex>

#include "grammar/vocabulary.hpp"
#include "language/gguf_language.hpp"
#include "language/reply_parser.hpp"
#include "language/stop_tokens.hpp"
#include "language/tool_support.hpp"
#include "support/error.hpp"
#include "text/tokenizer_folder.hpp"
#include "text/tokenizer_settings.hpp"

namespace ck {
namespace {

std::optional<TokenId> stated_eos(const fs::path& folder, const Tokenizer& tokenizer) {
  const TokenizerSettings settings = TokenizerSettings::read(folder);
  const NamedToken* eos = settings.find("eos_token");
  return eos != nullptr && eos->stated ? tokenizer.find(eos->token.content) : std::nullopt;
}

GenerationConfig generation_config_at(const fs::path& path) {
  return gguf::is_gguf(path) ? gguf::read_generation_config(gguf::File::read(path))
                             : load_generation_config(path);
}

}  // namespace

std::vector<TokenId> encode_rendered(const Tokenizer& tokenizer, const RenderedChat& chat) {
  EncodeOptions options{.add_special_tokens = false, .is_chat = true};
  for (const auto& [begin, end] : chat.from_messages) options.literal.push_back({begin, end});
  return tokenizer.encode(chat.text, options);
}

Tokenizer tokenizer_at(const fs::path& path) {
  return gguf::is_gguf(path) ? gguf::read_tokenizer(gguf::File::read(path)) : load_tokenizer(path);
}

struct Language::OnDemand {
  explicit OnDemand(const Tokenizer& tokenizer) : vocabulary(tokenizer) {}

  grammar::Vocabulary vocabulary;
  std::once_flag probed;
  ToolSupport tool_support;
};

Language::Language(const fs::path& path, bool chat, const fs::path& generation) {
  if (!generation.empty()) config_ = generation_config_at(generation);
  if (path.empty()) {
    tokenizer_problem_ = "the model names no folder with a tokenizer.json";
    return;
  }
  const std::optional<gguf::File> file =
      gguf::is_gguf(path) ? std::optional(gguf::File::read(path)) : std::nullopt;
  if (generation.empty()) config_ = file ? gguf::read_generation_config(*file) : load_generation_config(path);
  try {
    tokenizer_ = std::make_unique<Tokenizer>(file ? gguf::read_tokenizer(*file) : load_tokenizer(path));
    on_demand_ = std::make_shared<OnDemand>(*tokenizer_);
    if (!file) stated_eos_ = stated_eos(path, *tokenizer_);
  } catch (const Error& error) {
    tokenizer_problem_ = error.what();
  }
  if (file && tokenizer_) chat_start_.assign(tokenizer_->prefix().begin(), tokenizer_->prefix().end());
  if (chat) chat_template_ = file ? gguf::read_chat_template(*file) : ChatTemplate::load(path);
}

std::vector<TokenId> Language::stop_ids() const {
  std::vector<TokenId> ids = config_.stop_ids;
  if (tokenizer_ && config_.eos_token) {
    if (const auto id = tokenizer_->find(*config_.eos_token)) ids.push_back(*id);
  }
  if (stated_eos_ && (ids.empty() || ids.back() != *stated_eos_)) ids.push_back(*stated_eos_);
  return ids;
}

std::vector<TokenId> Language::turn_end_ids() const {
  if (!tokenizer_ || !chat_template_) return {};
  const auto has = [&](std::string_view token) { return tokenizer_->find(token).has_value(); };
  const std::vector<TokenId> stated = stop_ids();
  std::vector<TokenId> ids;
  for (const std::string_view spelling : stop_spellings) {
    const std::optional<TokenId> id = tokenizer_->find(spelling);
    if (!id || std::ranges::count(stated, *id) != 0) continue;
    if (ends_reply(spelling, has) && chat_template_->mentions(spelling)) ids.push_back(*id);
  }
  return ids;
}

std::vector<TokenId> Language::encode(std::string_view text) const {
  std::vector<TokenId> ids = required_tokenizer().encode(text);
  if (ids.empty() && config_.bos_id) ids.push_back(*config_.bos_id);
  return ids;
}

std::vector<TokenId> Language::encode(std::span<const ChatMessage> messages) const {
  std::vector<ChatMessage> kept(messages.begin(), messages.end());
  if (ReasoningFormat::of(required_tokenizer()).channels) {
    // The template would put the analysis into the final channel.
    for (ChatMessage& message : kept) {
      if (message.role == "assistant") message.content = std::string(without_analysis(message.content));
    }
  }
  return encode(chat_template().prompt(kept));
}

std::vector<TokenId> Language::encode(const RenderedChat& chat) const {
  std::vector<TokenId> ids = encode_rendered(required_tokenizer(), chat);
  if (std::ranges::mismatch(chat_start_, ids).in1 != chat_start_.end())
    ids.insert(ids.begin(), chat_start_.begin(), chat_start_.end());
  return ids;
}

const Tokenizer& Language::required_tokenizer() const {
  if (!tokenizer_) fail(Remedy::give_token_ids, "{}", tokenizer_problem_);
  return *tokenizer_;
}

const grammar::Vocabulary& Language::vocabulary() const {
  required_tokenizer();
  return on_demand_->vocabulary;
}

const ToolSupport& Language::tool_support() const {
  required_tokenizer();
  std::call_once(on_demand_->probed, [&] { on_demand_->tool_support = ToolSupport::probe(*this); });
  return on_demand_->tool_support;
}

}  // namespace ck
