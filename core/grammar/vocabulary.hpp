#pragma once

#include <memory>
#include <mutex>

#include "text/tokenizer.hpp"

namespace ck::grammar {

struct TokenIndex;

/// A tokenizer's tokens, arranged for masks. That is done when they are first needed, so an unused one costs
/// nothing. Any thread may use it. The tokenizer must stay in place.
class Vocabulary {
 public:
  explicit Vocabulary(const Tokenizer& tokenizer);
  ~Vocabulary();

  const TokenIndex& index() const;

 private:
  const Tokenizer* tokenizer_;
  mutable std::once_flag indexed_;
  mutable std::unique_ptr<const TokenIndex> index_;
};

}  // namespace ck::grammar
