#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/sequence.hpp"
#include "support/file.hpp"

namespace ck {

class Language;

/// The tokens of a text file, and the one that the tokenizer puts before each text, if there is one.
struct ScoredText {
  static constexpr int64_t usual_window = 512;

  static ScoredText read(const fs::path& file, const Language& language);

  std::vector<int32_t> tokens;
  std::optional<int32_t> start;
};

struct Perplexity {
  double value = 0;
  int64_t windows = 0;
  int64_t window_tokens = 0;
  int64_t scored_tokens = 0;
};

/// Cuts `tokens` into windows of `context`, drops a shorter rest, and scores the second half of each window,
/// as llama.cpp does. A text shorter than the context is one window.
class ScoredWindows {
 public:
  /// `start`, if given, takes the place of each window's first token.
  ScoredWindows(std::span<const int32_t> tokens, std::optional<int32_t> start, int64_t context);

  int64_t count() const { return std::ssize(tokens_) / length_; }
  std::vector<int32_t> at(int64_t index) const;
  /// The first position whose logits count.
  int64_t first_scored() const { return length_ / 2; }
  Perplexity perplexity(double total_surprise) const;

 private:
  std::span<const int32_t> tokens_;
  std::optional<int32_t> start_;
  int64_t length_;
};

/// Leaves the window's tokens before `first` in the sequence.
void begin_window(Sequence& sequence, std::span<const int32_t> window, int64_t first);
/// A window's last token is never fed, so no step checks it.
void check_scored_token(int32_t token, int64_t vocab);

/// In ScoredWindows of the sequence's context.
Perplexity measure_perplexity(Sequence& sequence, std::span<const int32_t> tokens,
                              std::optional<int32_t> start);

}  // namespace ck
