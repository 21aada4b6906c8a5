// What transformers computes with a fixture: its expected.safetensors.
#pragma once

#include <algorithm>

#include "formats/safetensors.hpp"
#include "models/models.hpp"

namespace ck::test {

struct Reference {
  explicit Reference(fs::path path)
      : folder(std::move(path)), tensors(read_tensors(folder / "expected.safetensors")) {}

  std::span<const int32_t> prompt() const { return values_of<int32_t>(tensors.at("prompt")); }
  std::span<const int32_t> greedy() const { return values_of<int32_t>(tensors.at("greedy")); }

  double error_of(Sequence& sequence) const {
    const std::span<const float> expected = values_of<float>(tensors.at("logits"));
    const std::vector<float> actual = all_logits(sequence, prompt());
    return relative_rms(std::span(actual).last(expected.size()), expected);
  }

  fs::path folder;
  ByName<Tensor> tensors;
};

inline std::vector<int32_t> greedy_tokens(Sequence& sequence, std::span<const int32_t> prompt, size_t count) {
  std::vector<int32_t> tokens;
  for (auto logits = sequence.feed(prompt); tokens.size() < count;
       logits = sequence.step(std::span(tokens).last(1))) {
    tokens.push_back(static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin()));
  }
  return tokens;
}

}  // namespace ck::test
