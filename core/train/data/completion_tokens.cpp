#include "train/data/completion_tokens.hpp"

#include <algorithm>

#include "language/language.hpp"
#include "train/data/chat_omissions.hpp"
#include "train/data/chat_record.hpp"
#include "train/step/trainer.hpp"

namespace ck {
namespace {

// A token may span the two, so the completion starts where the whole first differs from the prompt.
LabelledTokens labelled_after(const std::vector<TokenId>& prompt, const std::vector<TokenId>& whole) {
  LabelledTokens result{whole, whole};
  std::fill(result.targets.begin(), std::ranges::mismatch(result.targets, prompt).in1, Batch::no_label);
  return result;
}

}  // namespace

LabelledTokens encode_completion(std::string_view prompt, std::string_view completion, std::string_view end,
                                 const Tokenizer& tokenizer) {
  const auto encode = [&](std::string_view text) {
    std::vector<TokenId> bare = tokenizer.encode(text, {.add_special_tokens = false});
    const std::span<const TokenId> start = tokenizer.prefix();
    const bool is_begun = !start.empty() && std::ranges::mismatch(bare, start).in2 == start.end();
    return is_begun ? bare : tokenizer.encode(text);
  };
  return labelled_after(encode(prompt), encode(fmt::format("{}{}{}", prompt, completion,
                                                           completion.ends_with(end) ? "" : end)));
}

LabelledTokens encode_completion(const Chat& chat, size_t asked, const ChatFormat& format) {
  const auto encode = [&](const Chat& part, bool add_generation_prompt) {
    RenderedChat rendered = format.chat_template.render_chat(part, add_generation_prompt, format.now);
    // Only in the assistant's own messages is a special token's spelling that token.
    rendered.from_messages = rendered.from_others;
    return encode_rendered(format.tokenizer, rendered);
  };
  LabelledTokens result = labelled_after(encode(first_messages(chat, asked), true), encode(chat, false));
  refuse_partial_answers(chat, asked, format.chat_template, format.now);
  return result;
}

}  // namespace ck
