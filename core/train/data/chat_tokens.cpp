#include "train/data/chat_tokens.hpp"

#include <algorithm>
#include <span>

#include "language/language.hpp"
#include "support/error.hpp"
#include "train/data/chat_record.hpp"
#include "train/data/chat_turn.hpp"
#include "train/step/trainer.hpp"

namespace ck {
namespace {

/// In a shorter chat, it is cheaper to encode each turn with all before it.
constexpr size_t answers_before_leaps = 8;

bool starts_with(std::span<const TokenId> whole, std::span<const TokenId> part) {
  return std::ranges::mismatch(whole, part).in2 == part.end();
}

/// A sequence that ends with an answer.
struct Dialogue {
  struct Answer {
    size_t begin, end;
    std::optional<TokenId> end_token;
    /// Whether the template writes that token. If not, it is the label after the answer.
    bool is_ended;
  };

  std::vector<TokenId> tokens;
  std::vector<Answer> answers;

  bool is_in_prompt_of(const Dialogue& turn) const {
    return starts_with(std::span(turn.tokens).first(turn.answers.back().begin), tokens);
  }

  /// Appends what `turn` has after its first `known` tokens.
  void extend(const Dialogue& turn, size_t known) {
    Answer answer = turn.answers.back();
    answer.begin = answer.begin - known + tokens.size();
    answer.end = answer.end - known + tokens.size();
    answers.push_back(answer);
    tokens.insert(tokens.end(), turn.tokens.begin() + static_cast<ptrdiff_t>(known), turn.tokens.end());
  }

  LabelledTokens labelled() const {
    LabelledTokens result{tokens, std::vector<TokenId>(tokens.size() + 1, Batch::no_label)};
    for (const Answer& answer : answers) {
      for (size_t i = answer.begin; i < answer.end; ++i) result.targets[i] = tokens[i];
      if (!answer.is_ended && answer.end_token) result.targets[answer.end] = *answer.end_token;
    }
    if (result.targets.back() == Batch::no_label) {
      result.targets.pop_back();
    } else {
      result.tokens.push_back(result.targets.back());
    }
    return result;
  }
};

/// The size of `answer` up to and including the token at `place` in `closing`, with which it ends.
std::optional<size_t> size_through(std::span<const TokenId> answer, std::span<const TokenId> closing,
                                   size_t place) {
  auto left = std::ranges::count(closing.subspan(place), closing[place]);
  for (size_t size = answer.size(); size > 0; --size) {
    if (answer[size - 1] == closing[place] && --left == 0) return size;
  }
  return std::nullopt;
}

class ChatEncoder {
 public:
  ChatEncoder(const Chat& chat, const ChatFormat& format)
      : chat_(chat), format_(format), answers_(answers_in(chat)) {
    if (answers_.empty())
      fail("no message with the role \"assistant\" follows another, so there is nothing to learn");
    opening_ = answers_.front();
    std::erase_if(answers_, [&](size_t place) { return chat.messages[place].integer_or("weight", 1) == 0; });
  }

  EncodedChat encode(int64_t max_tokens) {
    std::vector<Dialogue> dialogues;
    for (size_t next = 0, leap = 1; next < answers_.size();) {
      leap = std::min(leap, answers_.size() - next);
      if (leap == 1) {
        const Dialogue turn = encode_turn(first_messages(chat_, answers_[next++] + 1));
        if (dialogues.empty() || !dialogues.back().is_in_prompt_of(turn)) dialogues.emplace_back();
        dialogues.back().extend(turn, dialogues.back().tokens.size());
        if (dialogues.back().answers.size() >= answers_before_leaps) leap = 2;
      } else if (std::optional<Dialogue> longer = leap_over(dialogues.back(), next, leap)) {
        dialogues.back() = std::move(*longer);
        next += leap;
        leap *= 2;
      } else {
        leap /= 2;
      }
      if (std::ssize(dialogues.back().tokens) > max_tokens) break;
    }
    EncodedChat result{.rendered_messages = rendered_messages_};
    for (const Dialogue& dialogue : dialogues) {
      result.sequences.push_back(dialogue.labelled());
      for (const Dialogue::Answer& answer : dialogue.answers) {
        if (answer.end_token) result.ends.insert(*answer.end_token);
      }
    }
    return result;
  }

 private:
  /// Adds `count` answers from `first` on. Rendering each with all before it would take quadratic time, so
  /// each is taken from an excerpt of the chat, and the sum is held against the real last turn.
  std::optional<Dialogue> leap_over(Dialogue dialogue, size_t first, size_t count) try {
    for (size_t i = first; i < first + count; ++i) {
      const Dialogue before = encode_turn(excerpt(answers_[i - 1], answers_[i - 1]));
      const Dialogue turn = encode_turn(excerpt(answers_[i - 1], answers_[i]));
      if (!before.is_in_prompt_of(turn)) return std::nullopt;
      dialogue.extend(turn, before.tokens.size());
    }
    const Dialogue last = encode_turn(first_messages(chat_, answers_[first + count - 1] + 1));
    if (last.tokens != dialogue.tokens || last.answers.back().begin != dialogue.answers.back().begin)
      return std::nullopt;
    return dialogue;
  } catch (const Error&) {
    return std::nullopt;  // If the fault is the chat's, the turn's own rendering reports it.
  }

  /// The messages before the first answer, and those from `first` to `last`.
  Chat excerpt(size_t first, size_t last) const {
    Chat chat = first_messages(chat_, opening_);
    for (size_t i = first; i <= last; ++i) chat.messages.push_back(chat_.messages[i]);
    return chat;
  }

  // Only in the assistant's own messages is a special token's spelling that token.
  std::vector<TokenId> encode_text(std::string text, RenderedChat::Ranges from_others = {}) const {
    return encode_rendered(format_.tokenizer,
                           {.text = std::move(text), .from_messages = std::move(from_others)});
  }

  /// `chat` ends with the answer.
  Dialogue encode_turn(Chat chat) {
    rendered_messages_ += std::ssize(chat.messages);
    const bool calls = chat.messages.back().find("tool_calls").has_value();
    const Turn turn = render_turn(std::move(chat), format_.chat_template, format_.now);
    const std::vector<TokenId> prompt = encode_text(turn.prompt.text, turn.prompt.from_others);
    std::vector<TokenId> tokens = encode_text(turn.prompt.text + turn.answer, turn.prompt.from_others);
    if (!starts_with(tokens, prompt)) {  // A token spans the two, which inference cannot give.
      tokens = prompt;
      std::ranges::copy(encode_text(turn.answer), std::back_inserter(tokens));
    }
    const std::vector<TokenId> closing = encode_text(turn.answer.substr(turn.closing));
    const std::optional<size_t> end = format_.ends.find_in(closing, calls);
    const std::optional<size_t> size =
        end ? size_through(std::span(tokens).subspan(prompt.size()), closing, *end) : std::nullopt;
    if (size) tokens.resize(prompt.size() + *size);
    const Dialogue::Answer answer{prompt.size(), tokens.size(), size ? tokens.back() : format_.ends.usual(),
                                  size.has_value()};
    return {std::move(tokens), {answer}};
  }

  const Chat& chat_;
  const ChatFormat& format_;
  /// The places of those that are learnt.
  std::vector<size_t> answers_;
  size_t opening_ = 0;
  int64_t rendered_messages_ = 0;
};

}  // namespace

EncodedChat encode_chat(const Chat& chat, const ChatFormat& format, int64_t max_tokens) {
  return ChatEncoder(chat, format).encode(max_tokens);
}

}  // namespace ck
