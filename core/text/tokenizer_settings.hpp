// What a folder's tokenizer_config.json and special_tokens_map.json say, by the rules of `transformers`.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

/// The class that AutoTokenizer picks. `generic` takes the stages from the tokenizer's file.
enum class TokenizerClass { generic, llama, gemma, gpt2, qwen2, qwen3_5, bert, roberta, xlm_roberta, other };

/// A special token with a role.
struct NamedToken {
  std::string name;  ///< Such as "bos_token".
  AddedToken token;
  bool stated = true;  ///< If not, the class supplies it.
};

struct TokenizerSettings {
  /// Any of the files may be absent.
  static TokenizerSettings read(const fs::path& folder);

  /// Null if the role has no token.
  const NamedToken* find(std::string_view name) const;
  /// By role, for a chat template.
  std::map<std::string, std::string> spellings() const;

  Json config;  ///< tokenizer_config.json
  Json model;   ///< config.json
  std::string class_name;
  TokenizerClass kind = TokenizerClass::generic;

  // Tokens that the vocabulary lacks get their ids in this order.
  std::vector<NamedToken> named;
  std::vector<AddedToken> extra;
  /// If not, the special pieces of a tokenizer.model replace `extra`, and added_tokens.json overrules it.
  bool extra_is_final = false;
};

/// Whether every tokenizer has the role, as with "bos_token" and unlike "image_token".
bool is_standard_role(std::string_view name);

/// A spelling, or an object with `content` and options. It has no id yet.
AddedToken read_declared_token(const Json& entry, bool special);

}  // namespace ck
