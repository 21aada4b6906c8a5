#pragma once

#include <map>
#include <span>
#include <string>

#include <boost/json/array.hpp>

#include "text/tokenizer.hpp"

namespace ck::http_api {

/// Shows tokens to a client, the special ones too.
class TokenTexts {
 public:
  /// The tokenizer may be null. Otherwise it must outlive this.
  explicit TokenTexts(const Tokenizer* tokenizer);

  bool is_special(TokenId id) const { return special_.contains(id); }
  /// What the token stands for within a text, or a special token's spelling. Empty for an id that has
  /// neither.
  std::string bytes(TokenId id) const;
  boost::json::array byte_list(TokenId id) const;
  /// The same as valid text. A part of a character is written as OpenAI does, as `bytes:\xe2\x80`, and an id
  /// without bytes as `token_id:7`, so that different tokens keep different names.
  std::string name(TokenId id) const;
  /// Unlike Tokenizer::decode(), it spells the special tokens.
  std::string decode(std::span<const TokenId> ids) const;

 private:
  const Tokenizer* tokenizer_;
  std::map<TokenId, std::string> special_;
};

}  // namespace ck::http_api
