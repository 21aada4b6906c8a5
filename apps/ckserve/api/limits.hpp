// What one request may ask for: see docs/limits.md.
#pragma once

#include <cstdint>

namespace ck::http_api {

/// `n` times the count of prompts.
inline constexpr int64_t max_choices = 128;
/// Each choice has its own copy of the settings. This is for the copies after the first.
inline constexpr int64_t max_repeated_setting_bytes = 64'000'000;
/// The log-probabilities of echoed prompts, with those of the likeliest tokens, in all choices.
inline constexpr int64_t max_echoed_logprobs = 2'000'000;
/// Texts to embed or classify, or documents to rank, and the tokens of them all.
inline constexpr int64_t max_encoder_inputs = 2048;
inline constexpr int64_t max_encoder_tokens = 2'000'000;
/// To /detokenize, and from /tokenize with their pieces.
inline constexpr int64_t max_spelt_tokens = 1'000'000;

}  // namespace ck::http_api
