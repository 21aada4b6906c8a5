#include "generate/perplexity.hpp"

#include <algorithm>
#include <cmath>

#include "support/progress.hpp"

namespace ck {
namespace {

double surprise(std::span<const float> logits, int32_t token) {
  if (token >= std::ssize(logits))
    fail("the text has token {}, but the model has only {}", token, logits.size());
  const float highest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - highest);
  return std::log(total) - (logits[token] - highest);
}

// The summed surprise of the tokens after `first`, each given all before it.
double score_window(Sequence& sequence, std::span<const int32_t> window, size_t first) {
  const auto vocab = static_cast<size_t>(sequence.vocab());
  sequence.rewind(0);
  sequence.expect(std::ssize(window));
  sequence.feed(window.first(first), Logits::none);
  double total = 0;
  int64_t scored = 0;
  const auto score = [&](int64_t done, std::span<const float> rows) {
    for (; scored < done; rows = rows.subspan(vocab))
      total += surprise(rows.first(vocab), window[first + ++scored]);
    return true;
  };
  sequence.feed(window.first(window.size() - 1).subspan(first), Logits::all, score);
  return total;
}

}  // namespace

Perplexity measure_perplexity(Sequence& sequence, std::span<const int32_t> tokens,
                              std::optional<int32_t> start) {
  const int64_t length = std::min(sequence.context(), std::ssize(tokens));
  if (length < 3) fail("perplexity needs windows of at least 3 tokens, not {}", length);
  const int64_t first = length / 2;
  Perplexity result{.windows = std::ssize(tokens) / length, .window_tokens = length};
  result.scored_tokens = result.windows * (length - 1 - first);

  sequence.load_weights();
  Progress progress("Scoring windows", result.windows, Progress::Unit::items);
  double total = 0;
  for (int64_t i = 0; i < result.windows; ++i) {
    std::vector<int32_t> window(tokens.begin() + i * length, tokens.begin() + (i + 1) * length);
    window.front() = start.value_or(window.front());
    total += score_window(sequence, window, first);
    if (!std::isfinite(total)) fail("the model's logits are not finite in window {}", i + 1);
    progress.update(i + 1);
  }
  result.value = std::exp(total / static_cast<double>(result.scored_tokens));
  return result;
}

}  // namespace ck
