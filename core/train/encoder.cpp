#include "train/encoder.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "support/error.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

/// The label by which transformers marks a token that has no loss.
constexpr int64_t ignored_label = -100;

std::vector<TokenId> encode_bare(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(text, {.add_special_tokens = false});
}

bool is_record(const Json& value) {
  return value.is_object() && (value.find("input_ids") || value.find("messages") || value.find("text"));
}

void refuse_keys(const Json& object, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    const std::optional<Json> value = object.find(key);
    if (value && value->dump() != "[]") value->reject("this is not supported");
  }
}

// A template may write any role, but only "assistant" is learnt, so a misspelt one would pass unnoticed.
std::string read_role(const Json& role) {
  constexpr std::array<std::string_view, 5> known{"system", "developer", "user", "assistant", "tool"};
  if (std::ranges::count(known, role.string()) == 0) {
    role.reject(fmt::format("expected one of {}, found {}", fmt::join(known, ", "), role.dump()));
  }
  return std::string(role.string());
}

/// The list under `key`, which is empty or has `size` items.
std::vector<Json> beside_ids(const Json& record, std::string_view key, size_t size) {
  const std::optional<Json> list = record.find(key);
  if (!list) return {};
  std::vector<Json> items = list->items();
  if (items.size() != size) list->reject(fmt::format("it has {} items for {} ids", items.size(), size));
  return items;
}

}  // namespace

Encoder::Encoder(EncoderOptions options)
    : options_(std::move(options)), language_(options_.folder, false), stop_ids_(language_.stop_ids()) {
  stop_ids_.insert(stop_ids_.begin(), options_.stop_ids.begin(), options_.stop_ids.end());
  template_problem_ = "the model has no chat template";
  try {
    if (!options_.folder.empty()) chat_template_ = ChatTemplate::load(options_.folder);
  } catch (const Error& error) {
    template_problem_ = error.what();
  }
}

Encoder::Record Encoder::encode(const Json& record) const {
  if (!is_record(record)) fail(R"(expected an object with "text", "messages" or "input_ids")");
  const bool has_ids = record.find("input_ids").has_value();
  if (!has_ids && !record.find("messages")) return read_text(record.at("text").string());

  Record result;
  Example example;
  for (auto& [tokens, targets] : has_ids ? std::vector{read_ids(record)} : read_chat(record)) {
    if (std::ssize(tokens) > options_.record_tokens) {
      if (!options_.truncate) {
        fail("its {} tokens are more than the sequence length of {}; see --seq-len and --truncate",
             tokens.size(), options_.record_tokens);
      }
      targets.resize(options_.record_tokens);
      result.truncated = true;
    }
    if (Sample sample = Sample::of(tokens, targets); sample.size() > 0) example.push_back(std::move(sample));
  }
  if (!example.empty()) result.examples.push_back(std::move(example));
  return result;
}

std::vector<TokenId> Encoder::begin_text(std::string_view piece) const {
  // What the tokenizer puts after a whole text does not belong after a piece.
  const std::vector<TokenId> own = encode_bare(tokenizer(), piece);
  std::vector<TokenId> ids = tokenizer().encode(piece);
  ids.erase(std::ranges::search(ids, own).end(), ids.end());
  return checked(std::move(ids));
}

std::vector<TokenId> Encoder::continue_text(std::string_view piece) const {
  const size_t overlap = utf8::front(piece).size;
  const std::vector<TokenId> before = encode_bare(tokenizer(), piece.substr(0, overlap));
  std::vector<TokenId> ids = encode_bare(tokenizer(), piece);
  const auto [own, unmatched] = std::ranges::mismatch(ids, before);
  if (unmatched != before.end()) return checked(encode_bare(tokenizer(), piece.substr(overlap)));
  ids.erase(ids.begin(), own);
  return checked(std::move(ids));
}

const Tokenizer& Encoder::tokenizer() const {
  if (language_.tokenizer() == nullptr) {
    fail("text needs a tokenizer, which --tokenizer can name: {}", language_.tokenizer_problem());
  }
  return *language_.tokenizer();
}

std::vector<TokenId> Encoder::checked(std::vector<TokenId> ids) const {
  for (const TokenId id : ids) {
    if (id >= options_.vocab) {
      fail("the tokenizer gives the id {}, but the model's vocab_size is {}", id, options_.vocab);
    }
  }
  return ids;
}

LabelledTokens Encoder::read_ids(const Json& record) const {
  for (const std::string_view key : {"completion_mask", "assistant_masks"}) {
    if (const auto mask = record.find(key)) mask->reject(R"(this is not supported; use "labels" with -100)");
  }
  const auto id_of = [&](const Json& item) {
    return static_cast<TokenId>(item.integer(0, options_.vocab - 1));
  };
  LabelledTokens result;
  for (const Json& item : record.at("input_ids").items()) result.tokens.push_back(id_of(item));
  for (const Json& item : beside_ids(record, "labels", result.tokens.size())) {
    result.targets.push_back(item.integer() == ignored_label ? Batch::no_label : id_of(item));
  }
  if (result.targets.empty()) result.targets = result.tokens;
  for (const Json& item : beside_ids(record, "attention_mask", result.tokens.size())) {
    if (item.integer() != 1) item.reject("padding is not supported; leave it out");
  }
  return result;
}

std::vector<LabelledTokens> Encoder::read_chat(const Json& record) const {
  refuse_keys(record, {"tools"});
  std::vector<ChatMessage> messages;
  for (const Json& item : record.at("messages").items()) {
    refuse_keys(item, {"tool_calls", "reasoning_content", "weight"});
    messages.push_back({read_role(item.at("role")), std::string(item.at("content").string())});
  }
  if (!chat_template_) fail(R"({}, so "messages" cannot be used)", template_problem_);
  std::vector<LabelledTokens> sequences =
      encode_chat(messages, {*chat_template_, tokenizer(), stop_ids_, options_.now}, options_.record_tokens);
  for (LabelledTokens& sequence : sequences) sequence.tokens = checked(std::move(sequence.tokens));
  return sequences;
}

Encoder::Record Encoder::read_text(std::string_view text) const {
  if (text.empty()) return {};
  std::vector<TokenId> ids = tokenizer().encode(text);
  // The tokenizer's own end token is the last of the stop ids.
  if (!stop_ids_.empty() && !ids.empty() && ids.back() != stop_ids_.back()) ids.push_back(stop_ids_.back());
  ids = checked(std::move(ids));
  Record record;
  for (int64_t at = 0; at + 1 < std::ssize(ids); at += window_tokens()) {
    const auto window = std::span(ids).subspan(at, std::min(window_tokens(), std::ssize(ids) - at));
    record.examples.push_back({Sample::of(window, window)});
  }
  return record;
}

}  // namespace ck
