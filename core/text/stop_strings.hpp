#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "text/tokenizer.hpp"

namespace ck {

/// Finds the token that completes one of some texts. As in transformers, a match may begin in the prompt,
/// and special tokens count by their spelling.
class StopStrings {
 public:
  static constexpr size_t max_count = 1024;
  static constexpr size_t max_bytes = 1024;

  /// The tokenizer must stay in place while this is used.
  StopStrings(const Tokenizer& tokenizer, std::vector<std::string> texts);

  bool completed_by_last(std::span<const TokenId> tokens) const;

 private:
  std::string spell(std::span<const TokenId> tokens) const;
  size_t matches_in(std::string_view text) const;

  const Tokenizer* tokenizer_;
  std::vector<std::string> texts_;
  std::map<TokenId, std::string> special_;
  /// How many tokens a match can span.
  size_t reach_ = 0;
};

}  // namespace ck
