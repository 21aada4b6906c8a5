#include "text/declared_tokens.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <unordered_map>
#include <utility>

#include "support/error.hpp"
#include "support/optional_file.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

using Spellings = std::set<std::string_view>;

/// Adds tokens to a spec, whose vocabulary must stay as it is meanwhile.
class TokenAdder {
 public:
  explicit TokenAdder(TokenizerSpec& spec) : tokens_(spec.added_tokens), vocabulary_(spec.vocabulary) {
    next_id_ = static_cast<TokenId>(std::ssize(vocabulary_) - std::ranges::count(vocabulary_, std::string()));
    for (size_t at = 0; at < tokens_.size(); ++at) {
      positions_[tokens_[at].content] = at;
      next_id_ = std::max(next_id_, tokens_[at].id + 1);
    }
  }

  /// A token that was added before keeps its id and stays special, but takes the other options. Returns the
  /// id.
  TokenId add(AddedToken token) {
    const auto [position, is_new] = positions_.emplace(token.content, tokens_.size());
    if (is_new) tokens_.push_back({.id = id_for(token.content)});
    token.id = tokens_[position->second].id;
    token.special |= tokens_[position->second].special;
    return (tokens_[position->second] = std::move(token)).id;
  }

  /// Leaves alone the tokens that there were before the call.
  void add_new(const std::vector<AddedToken>& tokens) {
    const size_t known = tokens_.size();
    for (const AddedToken& token : tokens) {
      const auto position = positions_.find(token.content);
      if (!token.content.empty() && (position == positions_.end() || position->second >= known)) add(token);
    }
  }

 private:
  TokenId id_for(std::string_view spelling) {
    // Filled late, as most folders declare nothing new.
    if (ids_.empty()) {
      for (TokenId id = 0; id < std::ssize(vocabulary_); ++id) ids_[vocabulary_[id]] = id;
    }
    if (const auto known = ids_.find(spelling); known != ids_.end()) return known->second;
    if (next_id_ > max_token_id) fail("the added tokens take ids over the limit of {}", max_token_id);
    return next_id_++;
  }

  std::vector<AddedToken>& tokens_;
  const std::vector<std::string>& vocabulary_;
  std::unordered_map<std::string, size_t> positions_;
  std::unordered_map<std::string_view, TokenId> ids_;
  TokenId next_id_ = 0;
};

Spellings spellings_with_a_role(const TokenizerSettings& settings) {
  Spellings spellings;
  for (const NamedToken& role : settings.named) spellings.insert(role.token.content);
  return spellings;
}

NumberedTokens read_decoder_tokens(const Json& decoder) {
  NumberedTokens tokens;
  for (const auto& [key, entry] : decoder.members()) {
    TokenId id = -1;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), key.data() + key.size(), id).ptr != end || id < 0 || id > max_token_id)
      entry.reject(fmt::format("the key must be an id from 0 to {}", max_token_id));
    tokens[id] = read_declared_token(entry, false);
  }
  return tokens;
}

NumberedTokens read_added_tokens_file(const fs::path& path, const TokenizerSettings& settings) {
  Spellings special;
  for (const NamedToken& role : settings.named) {
    if (role.stated && is_standard_role(role.name)) special.insert(role.token.content);
  }
  if (settings.extra_is_final) {
    for (const AddedToken& token : settings.extra) special.insert(token.content);
  }
  NumberedTokens tokens;
  const Json file = Json::load(path);
  for (const auto& [spelling, id] : file.members()) {
    const bool is_special = special.contains(spelling);
    tokens[static_cast<TokenId>(id.integer(0, max_token_id))] = {
        .content = std::string(spelling), .special = is_special, .normalized = !is_special};
  }
  return tokens;
}

}  // namespace

NumberedTokens read_numbered_tokens(const fs::path& folder, const TokenizerSettings& settings,
                                    const std::vector<AddedToken>& known) {
  if (const auto decoder = settings.config.find("added_tokens_decoder")) return read_decoder_tokens(*decoder);
  NumberedTokens tokens;
  if (is_present(folder / tokenizer_files::added_tokens))
    tokens = read_added_tokens_file(folder / tokenizer_files::added_tokens, settings);
  for (const AddedToken& token : known) tokens[token.id] = token;
  return tokens;
}

void add_declared_tokens(const fs::path& folder, const NumberedTokens& numbered,
                         const TokenizerSettings& settings, TokenizerSpec& spec) {
  TokenAdder adder(spec);
  const Spellings with_a_role = spellings_with_a_role(settings);
  bool warned = false;
  for (auto [stated_id, token] : numbered) {
    if (token.content.empty()) continue;
    token.special |= with_a_role.contains(token.content);
    const TokenId id = adder.add(token);
    if (id != stated_id && !std::exchange(warned, true)) {
      warn("{}: \"{:.80}\" is declared with the id {}, but has {}, as in transformers", folder.string(),
           token.content, stated_id, id);
    }
  }
  std::vector<AddedToken> unnumbered;
  unnumbered.reserve(settings.named.size() + settings.extra.size());
  for (const NamedToken& role : settings.named) unnumbered.push_back(role.token);
  unnumbered.insert(unnumbered.end(), settings.extra.begin(), settings.extra.end());
  adder.add_new(unnumbered);
  if (settings.kind != TokenizerClass::qwen2) return;
  // This class adds them all once more, with the default options.
  for (const AddedToken& token : unnumbered) {
    if (!token.content.empty()) adder.add({.content = token.content, .special = true});
  }
}

}  // namespace ck
