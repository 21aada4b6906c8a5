#include "generate/divergence.hpp"

#include <algorithm>
#include <cmath>

#include "support/progress.hpp"

namespace ck {
namespace {

struct DivergenceSums {
  double divergence = 0;
  double squares = 0;
  double same_top = 0;
  double surprise = 0;
  double original_surprise = 0;

  void add(std::span<const float> original, std::span<const float> other, int32_t token) {
    check_scored_token(token, std::ssize(original));
    const auto original_top = std::ranges::max_element(original);
    const auto top = std::ranges::max_element(other);
    double original_total = 0;
    double total = 0;
    double gaps = 0;
    for (size_t id = 0; id < original.size(); ++id) {
      const double original_logit = double{original[id]} - *original_top;
      const double logit = double{other[id]} - *top;
      const double weight = std::exp(original_logit);
      original_total += weight;
      total += std::exp(logit);
      gaps += weight * (original_logit - logit);
    }
    const double here = gaps / original_total + std::log(total / original_total);
    divergence += here;
    squares += here * here;
    same_top += original_top - original.begin() == top - other.begin() ? 1 : 0;
    surprise += std::log(total) + *top - other[token];
    original_surprise += std::log(original_total) + *original_top - original[token];
  }
};

void compare_on_window(Sequence& original, Sequence& other, std::span<const int32_t> window, int64_t first,
                       DivergenceSums& sums) {
  begin_window(original, window, first);
  begin_window(other, window, first);
  const int64_t chunk = std::min(original.chunk(Logits::all), other.chunk(Logits::all));
  const int64_t vocab = original.vocab();
  for (int64_t at = first; at < std::ssize(window) - 1; at += chunk) {
    const auto tokens = window.subspan(at, std::min(chunk, std::ssize(window) - 1 - at));
    const std::span<const float> original_rows = original.step(tokens, Logits::all);
    const std::span<const float> rows = other.step(tokens, Logits::all);
    for (int64_t i = 0; i < std::ssize(tokens); ++i)
      sums.add(original_rows.subspan(i * vocab, vocab), rows.subspan(i * vocab, vocab), window[at + i + 1]);
  }
}

}  // namespace

Divergence measure_divergence(Sequence& original, Sequence& other, std::span<const int32_t> tokens,
                              std::optional<int32_t> start) {
  if (original.vocab() != other.vocab())
    fail("a model of {} tokens cannot be compared with one of {}", other.vocab(), original.vocab());
  const ScoredWindows windows(tokens, start, std::min(original.context(), other.context()));
  original.load_weights();
  other.load_weights();
  Progress progress("Comparing windows", windows.count(), Progress::Unit::items);
  DivergenceSums sums;
  for (int64_t i = 0; i < windows.count(); ++i) {
    compare_on_window(original, other, windows.at(i), windows.first_scored(), sums);
    if (!std::isfinite(sums.divergence)) {
      fail("the {}'s logits are not finite in window {}",
           std::isfinite(sums.original_surprise) ? "model" : "original", i + 1);
    }
    progress.update(i + 1);
  }
  const Perplexity perplexity = windows.perplexity(sums.surprise);
  const auto count = static_cast<double>(perplexity.scored_tokens);
  const double mean = sums.divergence / count;
  return {.mean = std::max(mean, 0.0),
          .standard_error =
              std::sqrt(std::max(sums.squares / count - mean * mean, 0.0) / std::max(count - 1, 1.0)),
          .same_top = sums.same_top / count,
          .perplexity = perplexity,
          .original_perplexity = windows.perplexity(sums.original_surprise).value};
}

}  // namespace ck
