#include "train/chat_tokens.hpp"

#include <algorithm>

#include "generate/language.hpp"
#include "support/error.hpp"
#include "train/trainer.hpp"

namespace ck {
namespace {

bool starts_with(std::span<const TokenId> whole, std::span<const TokenId> part) {
  return std::ranges::mismatch(whole, part).in2 == part.end();
}

RenderedChat tail_of(const RenderedChat& chat, size_t start) {
  RenderedChat tail{chat.text.substr(start)};
  for (const auto& [begin, end] : chat.from_messages) {
    if (end > start) tail.from_messages.emplace_back(std::max(begin, start) - start, end - start);
  }
  return tail;
}

/// Where the last message of `answered` starts. Some templates change the earlier turns once an answer
/// follows, and then it is found by the markup with which the prompt ends.
size_t answer_start(const RenderedChat& prompt, const RenderedChat& answered) {
  if (answered.text.starts_with(prompt.text)) return prompt.text.size();
  const std::string cue =
      prompt.text.substr(prompt.from_messages.empty() ? 0 : prompt.from_messages.back().second);
  std::string markup = answered.text;
  for (const auto& [begin, end] : answered.from_messages)
    markup.replace(begin, end - begin, end - begin, '\0');
  const size_t found = cue.empty() ? std::string::npos : markup.rfind(cue);
  if (found == std::string::npos) {
    fail(
        "the chat template does not write an answer after its own prompt for one; give \"input_ids\" and "
        "\"labels\" instead");
  }
  return found + cue.size();
}

std::vector<TokenId> encode_answer(const RenderedChat& prompt, std::span<const TokenId> prompt_ids,
                                   const RenderedChat& answer, const ChatFormat& format) {
  RenderedChat both{prompt.text + answer.text, prompt.from_messages};
  for (const auto& [begin, end] : answer.from_messages) {
    both.from_messages.emplace_back(prompt.text.size() + begin, prompt.text.size() + end);
  }
  std::vector<TokenId> ids = encode_rendered(format.tokenizer, both);
  if (starts_with(ids, prompt_ids)) {
    ids.erase(ids.begin(), ids.begin() + std::ssize(prompt_ids));
  } else {
    ids = encode_rendered(format.tokenizer, answer);  // A token spans the two, which inference cannot give.
  }
  const auto stop = std::ranges::find_first_of(ids, format.stop_ids);
  if (stop != ids.end()) ids.erase(stop + 1, ids.end());
  return ids;
}

}  // namespace

std::vector<LabelledTokens> encode_chat(std::span<const ChatMessage> messages, const ChatFormat& format,
                                        int64_t max_tokens) {
  std::vector<LabelledTokens> sequences;
  // An opening message answers nothing, so it is only context.
  for (size_t turn = 1; turn < messages.size(); ++turn) {
    if (messages[turn].role != "assistant") continue;
    const RenderedChat prompt = format.chat_template.render(messages.first(turn), true, format.now);
    const RenderedChat answered = format.chat_template.render(messages.first(turn + 1), false, format.now);
    const std::vector<TokenId> prompt_ids = encode_rendered(format.tokenizer, prompt);
    const std::vector<TokenId> answer_ids =
        encode_answer(prompt, prompt_ids, tail_of(answered, answer_start(prompt, answered)), format);

    if (sequences.empty() || !starts_with(prompt_ids, sequences.back().tokens)) sequences.emplace_back();
    auto& [tokens, targets] = sequences.back();
    tokens = prompt_ids;
    targets.resize(tokens.size(), Batch::no_label);
    tokens.insert(tokens.end(), answer_ids.begin(), answer_ids.end());
    targets.insert(targets.end(), answer_ids.begin(), answer_ids.end());
    if (std::ssize(tokens) > max_tokens) break;
  }
  if (sequences.empty())
    fail("no message with the role \"assistant\" follows another, so there is nothing to learn");
  return sequences;
}

}  // namespace ck
