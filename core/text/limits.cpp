#include "text/limits.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "text/character_map.hpp"

namespace ck {
namespace {

constexpr double max_growth = 256;
constexpr size_t max_added_token_bytes = 1024;
constexpr int64_t max_added_bytes = 100'000'000;

// The most bytes that a stage makes of one. A word or a text may be as short as that.
double growth(const stage::UnicodeForm& stage) { return stage.compatible ? 11 : 3; }
double growth(const stage::Lowercase& /*stage*/) { return 1.5; }
double growth(const stage::SpaceIdeographs& /*stage*/) { return 2; }
double growth(const stage::MapCharacters& /*stage*/) { return CharacterMap::max_growth; }
double growth(const stage::ReplaceMatches& stage) {
  return std::max(1.0, static_cast<double>(stage.to.size()));
}
double growth(const stage::StripMarks& /*stage*/) { return 1; }
double growth(const stage::CleanText& /*stage*/) { return 1; }
double growth(const stage::Strip& /*stage*/) { return 1; }
double growth(const stage::SplitAtSpaces& /*stage*/) { return 1; }
double growth(const stage::Punctuation& /*stage*/) { return 1; }
double growth(const stage::Prepend& stage) { return 1 + static_cast<double>(stage.prefix.size()); }
double growth(const stage::Replace& stage) {
  return std::max(1.0, static_cast<double>(stage.to.size()) / static_cast<double>(stage.from.size()));
}
double growth(const stage::Split& /*stage*/) { return 1; }
double growth(const stage::Digits& /*stage*/) { return 1; }
double growth(const stage::ByteLevel& stage) { return stage.add_prefix_space ? 4 : 2; }
double growth(const stage::Metaspace& stage) { return 1 + static_cast<double>(stage.marker.size()); }

template <class... Stages>
double growth(const std::variant<Stages...>& stage) {
  return std::visit([](const auto& chosen) { return growth(chosen); }, stage);
}

template <class Stage>
double growth(const std::vector<Stage>& stages) {
  double product = 1;
  for (const Stage& stage : stages) product *= growth(stage);
  return product;
}

}  // namespace

void check_limits(const TokenizerSpec& spec) {
  if (growth(spec.normalizer) * growth(spec.pre_tokenizer) > max_growth)
    fail("the normalizer and the pre-tokenizer could make a text more than {} times as long", max_growth);
  if (growth(spec.decoder.replacements) > max_growth)
    fail("the decoder could make a token more than {} times as long", max_growth);
  double total = 0;
  for (const AddedToken& token : spec.added_tokens) {
    if (token.content.size() > max_added_token_bytes)
      fail("added token {} is longer than {} bytes", token.id, max_added_token_bytes);
    total += static_cast<double>(token.content.size()) * (token.normalized ? growth(spec.normalizer) : 1);
  }
  if (total > max_added_bytes)
    fail("the added tokens could take more than {} once normalized", format_bytes(max_added_bytes));
}

}  // namespace ck
