#include "language/encoder_template.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "language/language.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

// Some templates print the date, and a vector must not change with it.
constexpr std::time_t fixed_date = 0;

}  // namespace

EncoderTemplate::EncoderTemplate(const EncoderSettings& settings, const fs::path& folder)
    : pair_template_(settings.pair_template),
      pair_prompt_(settings.pair_prompt),
      opens_reply_(settings.opens_reply) {
  if (!settings.chat || folder.empty()) return;
  chat_ = ChatTemplate::load(folder);
  if (!chat_) fail("{}: the model's inputs go through a chat template, but there is none", folder.string());
  // sentence-transformers gives a classifier only pairs, and transformers gives it a text as it is.
  frames_texts_ = settings.labels.empty();
  chat_takes_pairs_ = chat_shows_pairs();
}

bool EncoderTemplate::chat_shows_pairs() const try {
  const std::array<ChatMessage, 2> pair{{{"query", "<the query>"}, {"document", "<the document>"}}};
  const std::string text = chat_->render(pair, opens_reply_, fixed_date).text;
  return std::ranges::all_of(
      pair, [&](const ChatMessage& message) { return text.find(message.content) != std::string::npos; });
} catch (const Error&) {
  return false;  // Many templates refuse roles that they do not know.
}

RenderedChat EncoderTemplate::fill_in(std::string_view prompt, std::string_view query,
                                      std::string_view document) const {
  const std::array<std::pair<std::string_view, std::string_view>, 3> fields{
      {{"{prompt}", prompt.empty() ? pair_prompt_ : prompt}, {"{query}", query}, {"{document}", document}}};
  RenderedChat filled;
  for (std::string_view rest = pair_template_; !rest.empty();) {
    const auto field = std::ranges::find_if(fields, [&](const auto& f) { return rest.starts_with(f.first); });
    if (field == fields.end()) {
      filled.text += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const size_t begin = filled.text.size();
    filled.text += field->second;
    rest.remove_prefix(field->first.size());
    RenderedChat::Ranges& ranges = filled.from_messages;
    if (!ranges.empty() && ranges.back().second == begin) {
      ranges.back().second = filled.text.size();
    } else if (!field->second.empty()) {
      ranges.emplace_back(begin, filled.text.size());
    }
  }
  return filled;
}

RenderedChat EncoderTemplate::render(std::string_view prompt, std::string_view first,
                                     std::optional<std::string_view> second) const {
  if (second && !chat_takes_pairs_) {
    if (pair_template_.empty())
      fail(R"(the model takes no pairs, as its chat template lacks the roles "query" and "document")");
    return fill_in(prompt, first, *second);
  }
  std::vector<ChatMessage> messages;
  if (!prompt.empty()) messages.push_back({"system", std::string(prompt)});
  messages.push_back({second ? "query" : "user", std::string(first)});
  if (second) messages.push_back({"document", std::string(*second)});
  return chat_.value().render(messages, opens_reply_, fixed_date);
}

Encoding EncoderTemplate::encode(const Tokenizer& tokenizer, std::string_view prompt, std::string_view first,
                                 std::optional<std::string_view> second, int64_t max_length) const {
  Encoding encoding{.ids = encode_rendered(tokenizer, render(prompt, first, second))};
  std::vector<TokenId>& ids = encoding.ids;
  if (std::ssize(ids) > max_length) {
    // The template's own end is what two different inputs have in common there.
    const auto with = [&](std::string_view text) {
      return encode_rendered(tokenizer, render(prompt, text, second ? std::optional(text) : std::nullopt));
    };
    const std::vector<TokenId> one = with("a");
    const std::vector<TokenId> other = with("0 1");
    if (std::ssize(one) > max_length)
      fail("the greatest length is {} tokens, but with its prompt the model's template alone has {}",
           max_length, one.size());
    const auto end = std::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend()).first;
    encoding.cut = std::ssize(ids) - max_length;
    ids.resize(max_length);
    std::copy_n(one.rbegin(), end - one.rbegin(), ids.rbegin());
  }
  encoding.types.resize(ids.size());
  return encoding;
}

}  // namespace ck
