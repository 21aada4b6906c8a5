#include "encode/encoder_language.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "encode/encoder_graph.hpp"
#include "language/encoder_template.hpp"
#include "language/gguf_language.hpp"
#include "language/language.hpp"
#include "support/error.hpp"
#include "support/text_file.hpp"
#include "support/utf8.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

/// Up to this size a text is tokenised whole, which takes less than a step does. Its cut is then exact.
constexpr size_t bytes_read_whole = size_t{1} << 16;

int64_t count_tokens(const Tokenizer& tokenizer, std::string_view text) {
  return std::ssize(tokenizer.encode(text, {.add_special_tokens = false}));
}

/// A start of the text, or an end, that has at least `tokens` tokens, or else all of it.
std::string_view part_with(const Tokenizer& tokenizer, std::string_view text, int64_t tokens, bool from_end) {
  for (size_t size = bytes_read_whole; size < text.size() / 2; size *= 4) {
    size_t edge = from_end ? text.size() - size : size;
    while (utf8::is_continuation(text[edge])) --edge;
    const std::string_view part = from_end ? text.substr(edge) : text.substr(0, edge);
    if (count_tokens(tokenizer, part) >= tokens) return part;
  }
  return text;
}

// What is kept must lie far from the new edge, where a word may be split otherwise. And the longer of a pair
// must stay the longer, as it gets an odd token.
void shorten_huge(const Tokenizer& tokenizer, std::string_view& first, std::string_view& second,
                  int64_t max_length, bool from_end) {
  constexpr int64_t margin = 256;
  std::string_view& longer = first.size() > second.size() ? first : second;
  const std::string_view shorter = first.size() > second.size() ? second : first;
  if (longer.size() <= 2 * bytes_read_whole) return;
  longer =
      part_with(tokenizer, longer, std::max(max_length, count_tokens(tokenizer, shorter)) + margin, from_end);
}

}  // namespace

struct EncoderLanguage::Parts {
  Parts(const Graph& graph, const fs::path& folder)
      : gives_scores(result_of(graph).name == names::scores),
        width(graph.shape_of(result_of(graph))[1]),
        normalizes(has_unit_results(graph)),
        token_limit(table_rows_for(graph, names::tokens)),
        type_limit(table_rows_for(graph, names::token_types)),
        settings(EncoderSettings::of(graph)),
        frame(settings, folder) {
    if (!gives_scores) settings.labels.clear();
    try {
      if (folder.empty()) fail("the model names no folder with a tokenizer.json");
      tokenizer = gguf::is_gguf(folder) ? tokenizer_at(folder) : load_tokenizer(folder, settings.lower_case);
    } catch (const Error& error) {
      tokenizer_problem = error.what();
      return;
    }
    for (const std::string& spelling : tokenizer->special_tokens())
      special_ids.push_back(*tokenizer->find(spelling));
  }

  const Tokenizer& required_tokenizer() const {
    if (!tokenizer) fail("{}", tokenizer_problem);
    return *tokenizer;
  }

  int64_t length_for(const InputOptions& options) const {
    if (options.max_length < 0 || options.max_length > settings.max_positions)
      fail("the model takes 1 to {} tokens, and not {}", settings.max_positions, options.max_length);
    return options.max_length == 0 ? settings.max_length : options.max_length;
  }

  std::string_view prompt_for(const InputOptions& options) const {
    if (options.prompt) return *options.prompt;
    if (settings.default_prompt.empty()) return {};
    return settings.prompts.at(settings.default_prompt);
  }

  EncoderInput encode(std::string_view first, std::optional<std::string_view> second,
                      const InputOptions& options) const {
    const Tokenizer& words = required_tokenizer();
    const int64_t length = length_for(options);
    const std::string_view prompt = prompt_for(options);
    const bool framed = frame.frames(second.has_value());
    about("the prompt", [&] { check_utf8(prompt); });
    about(second ? "the first text" : "the text", [&] { check_utf8(first); });
    std::string_view other = second.value_or("");
    about("the second text", [&] { check_utf8(other); });
    shorten_huge(words, first, other, length, !framed && words.cuts_from_left());
    if (second) second = other;

    Encoding encoding = framed ? frame.encode(words, prompt, first, second, length)
                               : words.encode_input(std::string(prompt).append(first), second, length);
    // A model with one type has no row for the second text of a pair.
    if (type_limit == 1) encoding.types.clear();
    const bool skips_prompt = !framed && !settings.pools_prompt && !prompt.empty();
    return checked({.ids = std::move(encoding.ids),
                    .types = std::move(encoding.types),
                    .unpooled = skips_prompt ? prompt_tokens(prompt, length) : 0,
                    .cut = encoding.cut});
  }

  int64_t prompt_tokens(std::string_view prompt, int64_t length) const {
    const std::vector<TokenId> ids = tokenizer->encode_input(prompt, std::nullopt, length).ids;
    const bool ends_special = !ids.empty() && std::ranges::find(special_ids, ids.back()) != special_ids.end();
    return std::ssize(ids) - (ends_special ? 1 : 0);
  }

  EncoderInput checked(EncoderInput input) const {
    if (input.ids.empty()) fail("the text has no tokens");
    for (const TokenId id : input.ids) {
      if (id < 0 || id >= token_limit) fail("token {} is not among the model's 0 to {}", id, token_limit - 1);
    }
    for (const int32_t type : input.types) {
      if (type < 0 || type >= type_limit)
        fail("the tokenizer gives the token type {}, but the model has {} types", type, type_limit);
    }
    const auto pooled = std::find_if(input.ids.rbegin(), input.ids.rend() - 1,
                                     [&](TokenId id) { return id != settings.unpooled_token; });
    input.unpooled_end = pooled - input.ids.rbegin();
    return input;
  }

  bool gives_scores;
  int64_t width;
  bool normalizes;
  int64_t token_limit;
  int64_t type_limit;
  EncoderSettings settings;
  EncoderTemplate frame;
  std::optional<Tokenizer> tokenizer;
  /// Why there is no tokenizer. It only matters once text has to be encoded.
  std::string tokenizer_problem;
  std::vector<TokenId> special_ids;
};

EncoderLanguage::EncoderLanguage(const Graph& graph, const fs::path& folder)
    : parts_(std::make_unique<const Parts>(graph, folder)) {}
EncoderLanguage::EncoderLanguage(EncoderLanguage&&) noexcept = default;
EncoderLanguage::~EncoderLanguage() = default;

bool EncoderLanguage::gives_scores() const { return parts_->gives_scores; }
int64_t EncoderLanguage::width() const { return parts_->width; }
const std::vector<std::string>& EncoderLanguage::labels() const { return parts_->settings.labels; }
void EncoderLanguage::activate(std::span<float> logits) const { parts_->settings.activate(logits); }
bool EncoderLanguage::normalizes() const { return parts_->normalizes; }
int64_t EncoderLanguage::max_length() const { return parts_->settings.max_length; }
const ByName<std::string>& EncoderLanguage::prompts() const { return parts_->settings.prompts; }
const Tokenizer& EncoderLanguage::tokenizer() const { return parts_->required_tokenizer(); }

std::string EncoderLanguage::prompt_named(std::string_view name) const {
  ByName<std::string> known = prompts();
  // A document takes the first of these that the model has, as sentence-transformers' manual says.
  for (const char* other : {"passage", "corpus"}) {
    if (known.contains(other)) known.emplace("document", known.at(other));
  }
  known.insert({{"query", ""}, {"document", ""}});
  const auto found = known.find(name);
  if (found != known.end()) return found->second;
  fail("the model has no prompt named '{}'; it has {}", name, fmt::join(std::views::keys(known), ", "));
}

void EncoderLanguage::check(const InputOptions& options) const {
  parts_->length_for(options);
  if (parts_->tokenizer && !parts_->frame.frames(false))
    parts_->tokenizer->encode_input(parts_->prompt_for(options), std::nullopt, parts_->length_for(options));
}

EncoderInput EncoderLanguage::text(std::string_view text, const InputOptions& options) const {
  return parts_->encode(text, std::nullopt, options);
}

EncoderInput EncoderLanguage::pair(std::string_view first, std::string_view second,
                                   const InputOptions& options) const {
  return parts_->encode(first, second, options);
}

EncoderInput EncoderLanguage::tokens(std::span<const TokenId> ids, const InputOptions& options) const {
  const std::span kept = ids.first(std::min<size_t>(ids.size(), parts_->length_for(options)));
  EncoderInput input{.ids = {kept.begin(), kept.end()}, .cut = std::ssize(ids) - std::ssize(kept)};
  // A special token at the end stays, as in a text that is cut: some models pool nothing else.
  if (input.cut > 0 && std::ranges::find(parts_->special_ids, ids.back()) != parts_->special_ids.end())
    input.ids.back() = ids.back();
  return parts_->checked(std::move(input));
}

}  // namespace ck
