#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/gguf/metadata.hpp"
#include "language/stop_tokens.hpp"
#include "support/error.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::gguf {

enum class TokenType { normal = 1, unknown = 2, control = 3, user_defined = 4, unused = 5, byte = 6 };

inline std::string ggml_key(std::string_view name) { return fmt::format("tokenizer.ggml.{}", name); }

/// The tokens, and the ids that have a role. A file without a tokenizer has none of either.
class Vocabulary {
 public:
  explicit Vocabulary(const Metadata& metadata) : metadata_(metadata) {
    if (const Entry* entry = metadata.find(ggml_key("tokens"))) tokens_ = entry->strings();
    if (std::ssize(tokens_) > max_token_id)
      fail("{} tokens are over the limit of {}", tokens_.size(), max_token_id);
  }

  const std::vector<std::string_view>& tokens() const { return tokens_; }
  bool has(std::string_view token) const { return std::ranges::find(tokens_, token) != tokens_.end(); }
  /// The kind of tokenizer. Ollama's files of Gemma 4 call theirs "llama".
  std::string_view model() const {
    const std::string_view stated = metadata_.string_or(ggml_key("model"), "none");
    return stated == "llama" && metadata_.string_or(ggml_key("pre"), "") == "gemma4" ? "gemma4" : stated;
  }
  bool is_sentencepiece() const { return model() == "llama"; }

  /// `role` is such as "bos". Files say "none" with an id outside the vocabulary.
  std::optional<TokenId> id_of(std::string_view role) const {
    constexpr std::array<std::string_view, 3> first_pieces{"unknown", "bos", "eos"};
    int64_t id = -1;
    if (const Entry* entry = metadata_.find(ggml_key(fmt::format("{}_token_id", role)))) {
      id = entry->integer(-1, std::numeric_limits<uint32_t>::max());
    } else if (const auto* piece = std::ranges::find(first_pieces, role);
               is_sentencepiece() && piece != first_pieces.end()) {
      id = piece - first_pieces.begin();
    }
    if (id < 0 || id >= std::ssize(tokens_)) return std::nullopt;
    return static_cast<TokenId>(id);
  }

  bool is_spelt_as_stop(TokenId id) const {
    return std::ranges::find(stop_spellings, tokens_[id]) != stop_spellings.end();
  }

  /// A list with a number for each token.
  std::vector<double> column(std::string_view name, double fallback) const {
    const Entry* entry = metadata_.find(ggml_key(name));
    std::vector<double> values = entry == nullptr ? std::vector(tokens_.size(), fallback) : entry->numbers();
    if (values.size() < tokens_.size()) {
      fail("{} has {} entries for {} tokens", ggml_key(name), values.size(), tokens_.size());
    }
    values.resize(tokens_.size());
    return values;
  }

 private:
  const Metadata& metadata_;
  std::vector<std::string_view> tokens_;
};

}  // namespace ck::gguf
