#include "generate/perplexity.hpp"

#include <algorithm>
#include <cmath>

#include "language/language.hpp"
#include "support/progress.hpp"
#include "support/text_file.hpp"

namespace ck {
namespace {

double surprise(std::span<const float> logits, int32_t token) {
  check_scored_token(token, std::ssize(logits));
  const float highest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - highest);
  return std::log(total) - (logits[token] - highest);
}

// The summed surprise of the tokens after `first`, each given all before it.
double score_window(Sequence& sequence, std::span<const int32_t> window, int64_t first) {
  const auto vocab = static_cast<size_t>(sequence.vocab());
  begin_window(sequence, window, first);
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

ScoredText ScoredText::read(const fs::path& file, const Language& language) {
  const std::string text = read_text(file, Tokenizer::max_text_bytes);
  ScoredText scored{about(file.string(), [&] { return language.encode(text); })};
  const std::vector<TokenId> added = language.tokenizer()->encode("");
  if (!added.empty() && added.front() == scored.tokens.front()) scored.start = added.front();
  return scored;
}

ScoredWindows::ScoredWindows(std::span<const int32_t> tokens, std::optional<int32_t> start, int64_t context)
    : tokens_(tokens), start_(start), length_(std::min(context, std::ssize(tokens))) {
  if (length_ < 3) fail("perplexity needs windows of at least 3 tokens, not {}", length_);
}

std::vector<int32_t> ScoredWindows::at(int64_t index) const {
  std::vector<int32_t> window(tokens_.begin() + index * length_, tokens_.begin() + (index + 1) * length_);
  window.front() = start_.value_or(window.front());
  return window;
}

Perplexity ScoredWindows::perplexity(double total_surprise) const {
  const int64_t scored = count() * (length_ - 1 - first_scored());
  return {.value = std::exp(total_surprise / static_cast<double>(scored)),
          .windows = count(),
          .window_tokens = length_,
          .scored_tokens = scored};
}

void begin_window(Sequence& sequence, std::span<const int32_t> window, int64_t first) {
  sequence.rewind(0);
  sequence.expect(std::ssize(window));
  sequence.feed(window.first(first), Logits::none);
}

void check_scored_token(int32_t token, int64_t vocab) {
  if (token >= vocab) fail("the text has token {}, but the model has only {}", token, vocab);
}

Perplexity measure_perplexity(Sequence& sequence, std::span<const int32_t> tokens,
                              std::optional<int32_t> start) {
  const ScoredWindows windows(tokens, start, sequence.context());
  sequence.load_weights();
  Progress progress("Scoring windows", windows.count(), Progress::Unit::items);
  double total = 0;
  for (int64_t i = 0; i < windows.count(); ++i) {
    total += score_window(sequence, windows.at(i), windows.first_scored());
    if (!std::isfinite(total)) fail("the model's logits are not finite in window {}", i + 1);
    progress.update(i + 1);
  }
  return windows.perplexity(total);
}

}  // namespace ck
