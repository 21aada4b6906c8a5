#include "grammar/vocabulary.hpp"

#include <utility>

#include "grammar/token_index.hpp"
#include "text/text_stream.hpp"

namespace ck::grammar {

Vocabulary::Vocabulary(const Tokenizer& tokenizer) : tokenizer_(&tokenizer) {}
Vocabulary::~Vocabulary() = default;

const TokenIndex& Vocabulary::index() const {
  std::call_once(indexed_, [&] {
    const auto spell = [&](bool first) {
      std::vector<std::optional<std::string>> bytes(tokenizer_->size());
      for (TokenId id = 0; id < std::ssize(bytes); ++id)
        bytes[id] = TextStream::bytes_of(*tokenizer_, id, first);
      return bytes;
    };
    auto index = std::make_unique<TokenIndex>(TokenIndex{Spellings(spell(false))});
    if (auto first = spell(true); first != index->later.bytes) index->first.emplace(std::move(first));
    index_ = std::move(index);
  });
  return *index_;
}

}  // namespace ck::grammar
