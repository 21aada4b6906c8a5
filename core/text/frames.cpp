#include "text/frames.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace ck {
namespace {

constexpr FramePart first_text{FramePart::Kind::first_text};

FramePart second_text(int32_t type) { return {FramePart::Kind::second_text, 0, type}; }
FramePart token_part(TokenId token, int32_t type = 0) { return {FramePart::Kind::token, token, type}; }

}  // namespace

void frame_each_text(std::optional<TokenId> begin, std::optional<TokenId> end, TokenizerSpec& spec) {
  const auto add = [&](FramePart text, Frame& frame) {
    if (begin) frame.push_back(token_part(*begin, text.type));
    frame.push_back(text);
    if (end) frame.push_back(token_part(*end, text.type));
  };
  spec.single.clear();
  add(first_text, spec.single);
  spec.pair = spec.single;
  add(second_text(1), spec.pair);
}

void frame_as_bert(TokenId begin, TokenId end, TokenizerSpec& spec) {
  spec.single = {token_part(begin), first_text, token_part(end)};
  spec.pair = {token_part(begin), first_text, token_part(end), second_text(1), token_part(end, 1)};
}

void frame_as_roberta(TokenId begin, TokenId end, TokenizerSpec& spec) {
  spec.single = {token_part(begin), first_text, token_part(end)};
  spec.pair = {token_part(begin), first_text,     token_part(end),
               token_part(end),   second_text(0), token_part(end)};
}

std::vector<TokenId> opening_of(const Frame& frame) {
  std::vector<TokenId> tokens;
  for (const FramePart& part : frame) {
    if (part.kind != FramePart::Kind::token) break;
    tokens.push_back(part.token);
  }
  return tokens;
}

Encoding fill_frame(const Frame& frame, std::span<const TokenId> first, std::span<const TokenId> second,
                    int64_t max_length, bool cuts_from_left) {
  const int64_t own = std::ranges::count(frame, FramePart::Kind::token, &FramePart::kind);
  if (max_length != 0 && max_length <= own)
    fail("a length of {} leaves no room for text beside the tokenizer's own {} tokens", max_length, own);
  Encoding result;
  const int64_t room = max_length - own;
  if (max_length != 0 && std::ssize(first) + std::ssize(second) > room) {
    result.cut = std::ssize(first) + std::ssize(second) - room;
    const auto keep = [&](std::span<const TokenId>& text, int64_t count) {
      text = cuts_from_left ? text.last(count) : text.first(count);
    };
    // The shorter text has up to half of the room. Of two equal ones, the second gets an odd token.
    const bool first_is_longer = first.size() > second.size();
    std::span<const TokenId>& shorter = first_is_longer ? second : first;
    keep(shorter, std::min(std::ssize(shorter), room / 2));
    keep(first_is_longer ? first : second, room - std::ssize(shorter));
  }
  for (const FramePart& part : frame) {
    const std::span<const TokenId> text = part.kind == FramePart::Kind::first_text ? first : second;
    const std::span<const TokenId> ids =
        part.kind == FramePart::Kind::token ? std::span(&part.token, 1) : text;
    result.ids.insert(result.ids.end(), ids.begin(), ids.end());
    result.types.resize(result.ids.size(), part.type);
  }
  return result;
}

}  // namespace ck
