#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer_spec.hpp"

namespace ck {

/// Cuts text into the words that are encoded one by one, and spells them as the vocabulary does.
class PreTokenizer {
 public:
  struct Word {
    std::string_view text;
    bool first;  ///< Nothing comes before it in the input, not even an added token.
  };
  using Sink = std::function<void(Word)>;
  using Step = std::function<void(Word, const Sink&)>;

  explicit PreTokenizer(std::span<const PreTokenizerStage> stages);

  /// A sink that cuts what it is given, and hands the words to `last`. It must not outlive this object.
  Sink feeding(Sink last) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace ck
