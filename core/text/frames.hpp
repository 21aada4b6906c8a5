// The tokens that a tokenizer puts around a text or a pair of texts.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "text/tokenizer.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

/// Each text gets both tokens, if they are given.
void frame_each_text(std::optional<TokenId> begin, std::optional<TokenId> end, TokenizerSpec& spec);
/// [CLS] A [SEP] B [SEP], where the second text and its end have the type 1.
void frame_as_bert(TokenId begin, TokenId end, TokenizerSpec& spec);
/// <s> A </s> </s> B </s>
void frame_as_roberta(TokenId begin, TokenId end, TokenizerSpec& spec);

/// The tokens before the first text.
std::vector<TokenId> opening_of(const Frame& frame);

/// Fills the frame with as much of the texts as `max_length` leaves room for. 0 sets no limit.
Encoding fill_frame(const Frame& frame, std::span<const TokenId> first, std::span<const TokenId> second,
                    int64_t max_length, bool cuts_from_left);

}  // namespace ck
