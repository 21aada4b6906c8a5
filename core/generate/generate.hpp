#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "language/language.hpp"
#include "runtime/sequence.hpp"
#include "text/sampler.hpp"
#include "text/tokenizer.hpp"

namespace ck {

struct GenerateOptions {
  int64_t max_tokens = std::numeric_limits<int64_t>::max();
  std::vector<TokenId> stop_ids;
  /// The answer ends with the token that completes one of these. They need the tokenizer.
  std::vector<std::string> stop_strings;
  /// Of the prompt and the answer together. The first token always comes.
  std::optional<double> max_seconds;
  /// Without one there is no text.
  const Tokenizer* tokenizer = nullptr;
  /// Whether the text goes on from the prompt, and so keeps a leading space, or is a reply of its own.
  bool continues_prompt = true;
  /// Gets each new piece of text, which is whole characters.
  std::function<void(std::string_view)> on_text;
  /// If set, gets the logits of every prompt token, some rows at a time.
  std::function<void(std::span<const float>)> on_prompt_logits;
  /// Looked at between steps.
  const std::atomic<bool>* interrupt = nullptr;
};

/// What the authors recommend, with the seed left at 0.
SamplingOptions sampling_of(const GenerationConfig& config);
/// The authors' rules, for which the end tokens are all that stop the model.
TokenRules rules_of(const Language& language);

enum class Finish { stop, length, context, interrupted };
std::string_view name_of(Finish finish);

struct Generation {
  /// The new tokens, with the stop token if one came. `text` leaves that out.
  std::vector<TokenId> tokens;
  std::string text;
  Finish finish = Finish::length;
  /// The prompt's tokens that were not in the cache already.
  int64_t prefilled = 0;
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

/// Continues `prompt`. As much of the sequence's cache as is a prefix of the prompt is reused.
Generation generate(Sequence& sequence, std::span<const TokenId> prompt, Sampler& sampler,
                    const GenerateOptions& options);

}  // namespace ck
