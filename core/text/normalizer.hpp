#pragma once

#include <functional>
#include <span>
#include <vector>

#include "text/marked_text.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

/// Changes a text's characters before it is cut into words.
class Normalizer {
 public:
  explicit Normalizer(std::span<const NormalizerStage> stages);

  MarkedText operator()(MarkedView input) const;

 private:
  std::vector<std::function<MarkedText(MarkedView)>> steps_;
};

}  // namespace ck
