#include "train/data/encoder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "language/gguf_language.hpp"
#include "language/gguf_vocabulary.hpp"
#include "support/error.hpp"
#include "support/utf8.hpp"
#include "text/text_stream.hpp"
#include "text/tokenizer_settings.hpp"
#include "train/data/chat_omissions.hpp"
#include "train/data/chat_record.hpp"
#include "train/data/completion_tokens.hpp"

namespace ck {
namespace {

/// The label by which transformers marks a token that has no loss.
constexpr int64_t ignored_label = -100;

std::vector<TokenId> encode_bare(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(text, {.add_special_tokens = false});
}

/// The end token that transformers gives a tokenizer, though its files may name none.
std::optional<TokenId> end_of_class(const fs::path& folder, const Tokenizer& tokenizer) {
  const TokenizerSettings settings = TokenizerSettings::read(folder);
  const NamedToken* end = settings.find("eos_token");
  return end != nullptr ? tokenizer.find(end->token.content) : std::nullopt;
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

RecordEncoder::RecordEncoder(EncoderOptions options)
    : options_(std::move(options)), language_(options_.folder, false) {
  std::optional<gguf::File> file;
  if (!options_.folder.empty() && gguf::is_gguf(options_.folder)) file = gguf::File::read(options_.folder);
  if (language_.tokenizer() != nullptr) {
    std::vector<TokenId> stop_ids = options_.stop_ids;
    std::ranges::copy(language_.stop_ids(), std::back_inserter(stop_ids));
    // A file's stop tokens are in the order of their ids, so its own end token is not yet the last.
    const std::optional<TokenId> end =
        file ? gguf::Vocabulary(file->metadata).id_of("eos") : end_of_class(options_.folder, tokenizer());
    if (end && *end < options_.vocab && (file || language_.stop_ids().empty())) stop_ids.push_back(*end);
    ends_.emplace(tokenizer(), std::move(stop_ids));
    suffix_ = tokenizer().encode("");
    suffix_.erase(suffix_.begin(), suffix_.begin() + std::ssize(tokenizer().prefix()));
    for (const std::string& spelling : tokenizer().special_tokens())
      special_spellings_.emplace(tokenizer().find(spelling).value(), spelling);
    if (file) chat_start_.assign(tokenizer().prefix().begin(), tokenizer().prefix().end());
  }
  template_problem_ = "the model has no chat template";
  try {
    if (file) {
      chat_template_ = gguf::read_chat_template(*file);
    } else if (!options_.folder.empty()) {
      chat_template_ = ChatTemplate::load(options_.folder);
    }
  } catch (const Error& error) {
    template_problem_ = error.what();
  }
}

RecordEncoder::Record RecordEncoder::encode(const Json& record) const {
  if (record.find("input_ids")) return read_ids(record);
  if (record.find("messages")) return read_chat(record);
  return record.find("text") ? read_text(record.at("text").string()) : read_completion(record);
}

std::vector<std::string> RecordEncoder::spell(std::span<const TokenId> ids) const {
  std::vector<std::string> pieces;
  if (language_.tokenizer() == nullptr) {
    for (const TokenId id : ids) pieces.push_back(fmt::format("{} ", id));
    return pieces;
  }
  TextStream stream(tokenizer());
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto special = special_spellings_.find(ids[i]);
    if (special == special_spellings_.end()) {
      pieces.push_back(stream.push(ids[i]));
      continue;
    }
    if (i > 0) pieces.back() += stream.finish();
    stream = TextStream(tokenizer(), ids.first(std::min<size_t>(i, 16)));
    pieces.push_back(special->second);
  }
  if (!pieces.empty()) pieces.back() += stream.finish();
  return pieces;
}

void RecordEncoder::add_example(std::vector<LabelledTokens> sequences, Record& record) const {
  Example example;
  for (auto& [tokens, targets] : sequences) {
    if (std::ssize(tokens) > options_.record_tokens) {
      if (!options_.truncate) {
        fail(Remedy::fit_or_truncate_records, "its {} tokens are more than the sequence length of {}",
             tokens.size(), options_.record_tokens);
      }
      targets.resize(options_.record_tokens);
      record.truncated = true;
    }
    if (Sample sample = Sample::of(tokens, targets); sample.size() > 0) example.push_back(std::move(sample));
  }
  if (!example.empty()) record.examples.push_back(std::move(example));
}

std::vector<TokenId> RecordEncoder::encode_whole(std::string_view text) const {
  std::vector<TokenId> ids = encode_bare(tokenizer(), text);
  const std::span<const TokenId> prefix = tokenizer().prefix();
  const bool begun = std::ranges::mismatch(ids, prefix).in2 == prefix.end();
  const bool ended =
      ids.size() >= suffix_.size() && std::ranges::equal(std::span(ids).last(suffix_.size()), suffix_);
  if (!begun) ids.insert(ids.begin(), prefix.begin(), prefix.end());
  if (!ended) ids.insert(ids.end(), suffix_.begin(), suffix_.end());
  return ids;
}

std::vector<TokenId> RecordEncoder::begin_text(std::string_view piece) const {
  // What the tokenizer puts after a whole text does not belong after a piece.
  std::vector<TokenId> ids = encode_whole(piece);
  ids.resize(ids.size() - suffix_.size());
  return checked(std::move(ids));
}

std::vector<TokenId> RecordEncoder::continue_text(std::string_view piece) const {
  const size_t overlap = utf8::front(piece).size;
  const std::vector<TokenId> before = encode_bare(tokenizer(), piece.substr(0, overlap));
  std::vector<TokenId> ids = encode_bare(tokenizer(), piece);
  const auto [own, unmatched] = std::ranges::mismatch(ids, before);
  if (unmatched != before.end()) return checked(encode_bare(tokenizer(), piece.substr(overlap)));
  ids.erase(ids.begin(), own);
  return checked(std::move(ids));
}

const Tokenizer& RecordEncoder::tokenizer() const {
  if (language_.tokenizer() == nullptr) {
    fail(Remedy::give_tokenizer, "text needs a tokenizer: {}", language_.tokenizer_problem());
  }
  return *language_.tokenizer();
}

std::vector<TokenId> RecordEncoder::checked(std::vector<TokenId> ids) const {
  for (const TokenId id : ids) {
    if (id >= options_.vocab) {
      fail("the tokenizer gives the id {}, but the model's vocab_size is {}", id, options_.vocab);
    }
  }
  return ids;
}

RecordEncoder::Record RecordEncoder::read_ids(const Json& record) const {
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
  Record encoded;
  add_example({std::move(result)}, encoded);
  if (ends_ && !encoded.examples.empty() && !encoded.truncated) {
    const std::vector<TokenId>& labels = encoded.examples.front().front().labels;
    const auto last_run = std::find(labels.rbegin(), labels.rend(), Batch::no_label).base();
    encoded.last_special = ends_->special_at_end({last_run, labels.end()});
  }
  return encoded;
}

ChatFormat RecordEncoder::chat_format() const {
  if (!chat_template_) fail(Remedy::give_chat_template, "{}, so chats cannot be used", template_problem_);
  return {*chat_template_, tokenizer(), *ends_, options_.now};
}

RecordEncoder::Record RecordEncoder::read_chat(const Json& record) const {
  const Chat chat = read_chat_record(record);
  return add_chat(chat, encode_chat(chat, chat_format(), options_.record_tokens));
}

RecordEncoder::Record RecordEncoder::read_completion(const Json& record) const {
  const Json prompt = record.at("prompt");
  if (prompt.is_array()) {
    const Chat chat = read_completion_record(record);
    EncodedChat encoded{{encode_completion(chat, prompt.items().size(), chat_format())}};
    if (const auto end = ends_->special_at_end(encoded.sequences.front().tokens);
        end && role_of(chat.messages.back()) == "assistant")
      encoded.ends.insert(*end);
    return add_chat(chat, std::move(encoded));
  }
  const Tokenizer& words = tokenizer();
  Record result{.is_tokenised_here = true};
  std::string end;
  if (const std::optional<TokenId> id = ends_->usual()) {
    end = spell(checked({*id})).front();
    result.ends.insert(*id);
  }
  LabelledTokens sequence = encode_completion(prompt.string(), record.at("completion").string(), end, words);
  sequence.tokens = checked(std::move(sequence.tokens));
  add_example({std::move(sequence)}, result);
  return result;
}

RecordEncoder::Record RecordEncoder::add_chat(const Chat& chat, EncodedChat encoded) const {
  for (auto& [tokens, targets] : encoded.sequences) {
    if (std::ranges::mismatch(chat_start_, tokens).in1 != chat_start_.end()) {
      tokens.insert(tokens.begin(), chat_start_.begin(), chat_start_.end());
      targets.insert(targets.begin(), chat_start_.size(), Batch::no_label);
    }
    tokens = checked(std::move(tokens));
  }
  checked({encoded.ends.begin(), encoded.ends.end()});
  Record result{.ends = std::move(encoded.ends), .is_tokenised_here = true};
  add_example(std::move(encoded.sequences), result);
  refuse_omissions(chat, *chat_template_, options_.now);
  result.loses_names = omits_names(chat, *chat_template_, options_.now);
  return result;
}

RecordEncoder::Record RecordEncoder::read_text(std::string_view text) const {
  if (text.empty()) return {};
  std::vector<TokenId> ids = encode_whole(text);
  Record record{.is_tokenised_here = true};
  if (const std::optional<TokenId> end = ends_->usual(); end && !ids.empty()) {
    if (ids.back() != *end) ids.push_back(*end);
    record.ends.insert(*end);
  }
  ids = checked(std::move(ids));
  for (int64_t at = 0; at + 1 < std::ssize(ids); at += window_tokens()) {
    const auto window = std::span(ids).subspan(at, std::min(window_tokens(), std::ssize(ids) - at));
    record.examples.push_back({Sample::of(window, window)});
  }
  return record;
}

}  // namespace ck
