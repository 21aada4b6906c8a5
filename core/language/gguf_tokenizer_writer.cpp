#include "language/gguf_tokenizer_writer.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "language/gguf_vocabulary.hpp"
#include "language/gguf_word_splits.hpp"
#include "text/encoder_stages.hpp"
#include "text/regex.hpp"

namespace ck::gguf {
namespace {

constexpr std::string_view space_marker = "▁";
constexpr float score_of_unused = -10000;

// In the order of the variants.
constexpr std::array<std::string_view, std::variant_size_v<NormalizerStage>> normalizer_names{
    "a Unicode form", "Lowercase", "StripAccents", "BertNormalizer", "BertNormalizer",
    "Precompiled",    "Strip",     "Prepend",      "Replace",        "Replace"};
constexpr std::array<std::string_view, std::variant_size_v<PreTokenizerStage>> pre_tokenizer_names{
    "WhitespaceSplit", "Punctuation", "Split", "Digits", "ByteLevel", "Metaspace"};

[[noreturn]] void refuse_stage(const NormalizerStage& each) {
  fail("its normalizer has {}", normalizer_names.at(each.index()));
}

[[noreturn]] void refuse_stage(const PreTokenizerStage& each) {
  fail("its pre_tokenizer has {}", pre_tokenizer_names.at(each.index()));
}

template <class Stage>
bool has_stage(const auto& stages) {
  return std::ranges::any_of(stages, [](const auto& each) { return std::holds_alternative<Stage>(each); });
}

template <class Stage>
void require_stages_like(const std::vector<Stage>& stages, const std::vector<Stage>& expected,
                         const char* kind) {
  const auto [own, theirs] = std::ranges::mismatch(stages, expected, {}, &Stage::index, &Stage::index);
  if (own != stages.end()) refuse_stage(*own);
  if (theirs != expected.end()) fail("it lacks some of {}'s stages", kind);
}

bool looks_special(std::string_view token) {
  const auto is_between = [&](std::string_view start, std::string_view end) {
    return token.starts_with(start) && token.ends_with(end);
  };
  return is_between("<|", "|>") || is_between("<｜", "｜>") || is_between("<unused", ">") ||
         token == "<pad>" || token == "<mask>";
}

/// A row for each of the model's ids.
struct TokenTable {
  std::vector<std::string> tokens;
  std::vector<TokenType> types;

  TokenTable(const TokenizerSpec& spec, int64_t size)
      : tokens(spec.vocabulary), types(size, TokenType::normal) {
    tokens.resize(std::max<size_t>(tokens.size(), size));
    for (const AddedToken& token : spec.added_tokens) {
      if (token.id >= size)
        warn("token {} \"{:.80}\" is left out, as the model has only {}", token.id, token.content, size);
      if (token.id < std::ssize(tokens)) tokens[token.id] = token.id < size ? token.content : "";
      if (token.id < size)
        types[token.id] =
            token.special || looks_special(token.content) ? TokenType::control : TokenType::user_defined;
    }
    if (std::any_of(tokens.begin() + size, tokens.end(),
                    [](const std::string& token) { return !token.empty(); }))
      fail("it has {} tokens, and the model only {}", tokens.size(), size);
    tokens.resize(size);
    for (int64_t id = 0; id < size; ++id) {
      if (!tokens[id].empty()) continue;
      tokens[id] = fmt::format("[PAD{}]", id);
      types[id] = TokenType::unused;
    }
  }

  std::optional<TokenId> find(std::string_view token) const {
    const auto found = std::ranges::find(tokens, token);
    if (found == tokens.end()) return std::nullopt;
    return static_cast<TokenId>(found - tokens.begin());
  }
};

void write_merges(const BpeSpec& bpe, Metadata& metadata) {
  std::vector<std::string> merges;
  merges.reserve(bpe.merges.size());
  for (const auto& [left, right] : bpe.merges) {
    merges.push_back(fmt::format("{} {}", left, right));
    if (std::ranges::count(merges.back(), ' ') > 1)
      fail("the merge \"{:.80}\" has a space in a token", merges.back());
  }
  metadata.set_strings(ggml_key("merges"), merges);
}

void write_byte_level(const TokenizerSpec& spec, const BpeSpec& bpe, Metadata& metadata) {
  for (const NormalizerStage& each : spec.normalizer) {
    const auto* form = std::get_if<stage::UnicodeForm>(&each);
    if (form == nullptr || !form->composed || form->compatible) refuse_stage(each);
    metadata.set_boolean(ggml_key("normalizer.nfc"), true);
  }
  for (const PreTokenizerStage& each : spec.pre_tokenizer) {
    const auto* bytes = std::get_if<stage::ByteLevel>(&each);
    if (bytes != nullptr && bytes->add_prefix_space) fail("its ByteLevel has add_prefix_space");
  }
  metadata.set_string(ggml_key("model"), "gpt2");
  metadata.set_string(ggml_key("pre"),
                      name_of_word_split(spec, metadata.string_or("general.architecture", "")));
  // For some of those names, llama.cpp would otherwise drop the spaces before punctuation.
  metadata.set_boolean(ggml_key("clean_spaces"), false);
  write_merges(bpe, metadata);
}

/// Where the tokenizer puts a space before a text. It must spell each space as the marker, and do no more.
stage::Metaspace::Prefix space_prefix_of(const TokenizerSpec& spec, const TokenTable& table) {
  using Prefix = stage::Metaspace::Prefix;
  Prefix prefix = Prefix::never;
  bool marks_spaces = false;
  for (const NormalizerStage& each : spec.normalizer) {
    const auto* prepend = std::get_if<stage::Prepend>(&each);
    const auto* replace = std::get_if<stage::Replace>(&each);
    if (prepend != nullptr && prepend->prefix == space_marker) {
      prefix = Prefix::always;
    } else if (replace != nullptr && replace->from == " " && replace->to == space_marker) {
      marks_spaces = true;
    } else if (replace == nullptr || !replace->only_at_start) {
      refuse_stage(each);
    }
  }
  const auto spans_words = [](const std::string& token) {
    return token.find(space_marker, 1) != std::string::npos;
  };
  for (const PreTokenizerStage& each : spec.pre_tokenizer) {
    // Gemma's splits at spaces once there are none.
    const auto* split = std::get_if<stage::Split>(&each);
    if (split != nullptr && marks_spaces && !split->invert && split->pattern == Regex::escape(" ")) continue;
    const auto* metaspace = std::get_if<stage::Metaspace>(&each);
    if (metaspace == nullptr || metaspace->marker != space_marker) refuse_stage(each);
    if (metaspace->split && std::ranges::any_of(table.tokens, spans_words))
      fail("its Metaspace has split, and some tokens reach across a space");
    if (prefix == Prefix::never) prefix = metaspace->prefix;
    marks_spaces = true;
  }
  if (!marks_spaces) fail("its BPE has neither ByteLevel nor Metaspace");
  return prefix;
}

/// In GGUF any two tokens merge if they spell a third, the one with the highest score first.
std::vector<float> scores_of(const BpeSpec& bpe, const TokenizerSpec& spec, int64_t size) {
  std::vector<TokenId> order = bpe.merge_order;
  std::unordered_map<std::string_view, TokenId> ids;
  for (TokenId id = 0; id < std::ssize(spec.vocabulary); ++id) ids.emplace(spec.vocabulary[id], id);
  for (const auto& [left, right] : bpe.merges) order.push_back(ids.at(left + right));
  const auto last = static_cast<float>(-size);
  std::vector<float> scores(size, last);
  float next = 0;
  for (const TokenId id : order) {
    if (id < size && scores[id] == last) scores[id] = next--;
  }
  return scores;
}

void write_marked_spaces(const TokenizerSpec& spec, const BpeSpec& bpe, TokenTable& table,
                         Metadata& metadata) {
  using Prefix = stage::Metaspace::Prefix;
  if (!bpe.byte_fallback) fail("its BPE has neither ByteLevel nor byte_fallback");
  const Prefix prefix = space_prefix_of(spec, table);
  for (int byte = 0; byte < 256; ++byte) {
    if (const auto id = table.find(fmt::format("<0x{:02X}>", byte))) table.types[*id] = TokenType::byte;
  }
  if (const auto id = table.find(bpe.unknown_token.value_or(""))) {
    table.types[*id] = TokenType::unknown;
    metadata.set_u32(ggml_key("unknown_token_id"), *id);
  }
  metadata.set_boolean(ggml_key("add_space_prefix"), prefix != Prefix::never);
  if (prefix == Prefix::first) metadata.set_string(ggml_key("metaspace.prepend_scheme"), "first");
  metadata.set_list(ggml_key("scores"), scores_of(bpe, spec, std::ssize(table.tokens)));
  if (metadata.string_or("general.architecture", "").starts_with("gemma4") && !bpe.merges.empty() &&
      prefix == Prefix::never) {
    metadata.set_string(ggml_key("model"), "gemma4");
    write_merges(bpe, metadata);
    // llama.cpp looks for these in a reply's text.
    for (const char* marker : {"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|tool_response>",
                               "<tool_response|>", "<|\"|>"}) {
      if (const auto id = table.find(marker)) table.types[*id] = TokenType::user_defined;
    }
    return;
  }
  metadata.set_string(ggml_key("model"), "llama");
  // These are looked for in the text as it is given, and printed as they are.
  for (size_t id = 0; id < table.tokens.size(); ++id) {
    std::string& token = table.tokens[id];
    for (size_t at = 0; table.types[id] == TokenType::user_defined &&
                        (at = token.find(space_marker, at)) != std::string::npos;)
      token.replace(at, space_marker.size(), " ");
  }
}

void write_word_pieces(const TokenizerSpec& spec, const WordPieceSpec& pieces, TokenTable& table,
                       Metadata& metadata) {
  const BertNormalizer normalizer{.strip_accents = has_stage<stage::StripMarks>(spec.normalizer),
                                  .lowercase = has_stage<stage::Lowercase>(spec.normalizer)};
  TokenizerSpec bert;
  use_bert_stages(normalizer, bert);
  require_stages_like(spec.normalizer, bert.normalizer, "BERT");
  require_stages_like(spec.pre_tokenizer, bert.pre_tokenizer, "BERT");
  const WordPieceSpec usual;
  if (pieces.continuation != usual.continuation || pieces.max_word_characters != usual.max_word_characters)
    fail("its continuing_subword_prefix or max_input_chars_per_word is not BERT's");
  metadata.set_string(ggml_key("model"), "bert");
  metadata.set_boolean(ggml_key("normalizer.lowercase"), normalizer.lowercase);
  metadata.set_boolean(ggml_key("normalizer.strip_accents"), *normalizer.strip_accents);
  if (const auto id = table.find(pieces.unknown_token)) {
    table.types[*id] = TokenType::control;
    metadata.set_u32(ggml_key("unknown_token_id"), *id);
  }
  for (size_t id = 0; id < table.tokens.size(); ++id) {
    std::string& token = table.tokens[id];
    if (table.types[id] == TokenType::control) continue;
    const bool continues = token.starts_with(usual.continuation) && token != usual.continuation;
    token.replace(0, continues ? usual.continuation.size() : 0, continues ? "" : space_marker);
  }
}

void write_unigram(const TokenizerSpec& spec, const UnigramSpec& unigram, TokenTable& table,
                   Metadata& metadata) {
  if (unigram.byte_fallback) fail("its Unigram has byte_fallback");
  TokenizerSpec roberta{.normalizer = spec.normalizer};
  use_xlm_roberta_stages(true, roberta);
  require_stages_like(spec.normalizer, roberta.normalizer, "XLM-RoBERTa");
  require_stages_like(spec.pre_tokenizer, roberta.pre_tokenizer, "XLM-RoBERTa");
  if (spec.normalizer.size() > 1) refuse_stage(spec.normalizer[1]);
  const auto& metaspace = std::get<stage::Metaspace>(spec.pre_tokenizer.back());
  if (metaspace.marker != space_marker) refuse_stage(spec.pre_tokenizer.back());
  metadata.set_string(ggml_key("model"), "t5");
  metadata.set_boolean(ggml_key("add_space_prefix"), metaspace.prefix != stage::Metaspace::Prefix::never);
  metadata.set_boolean(ggml_key("remove_extra_whitespaces"), true);
  if (!spec.normalizer.empty()) {
    const std::string& map = std::get<stage::MapCharacters>(spec.normalizer[0]).map;
    metadata.set_list(ggml_key("precompiled_charsmap"), std::vector<uint8_t>(map.begin(), map.end()));
  }
  std::vector<float> scores(unigram.scores.begin(), unigram.scores.end());
  scores.resize(table.tokens.size(), score_of_unused);
  metadata.set_list(ggml_key("scores"), scores);
  if (unigram.unknown_id && *unigram.unknown_id < std::ssize(table.types)) {
    table.types[*unigram.unknown_id] = TokenType::unknown;
    metadata.set_u32(ggml_key("unknown_token_id"), *unigram.unknown_id);
  }
}

void write_frame(const TokenizerSpec& spec, Metadata& metadata) {
  const auto is_token = [](const FramePart& part) { return part.kind == FramePart::Kind::token; };
  const bool begins = is_token(spec.single.front());
  const bool ends = is_token(spec.single.back());
  if (std::ssize(spec.single) != 1 + (begins ? 1 : 0) + (ends ? 1 : 0))
    fail("its post_processor puts more than one token before or after a text");
  metadata.set_boolean(ggml_key("add_bos_token"),
                       begins || metadata.string_or(ggml_key("model"), "") == "gemma4");
  metadata.set_boolean(ggml_key("add_eos_token"), ends);
  if (begins) metadata.set_u32(ggml_key("bos_token_id"), spec.single.front().token);
  if (!ends) return;
  const TokenId end = spec.single.back().token;
  metadata.set_u32(ggml_key("eos_token_id"), end);
  metadata.set_u32(ggml_key("seperator_token_id"), end);
  // RoBERTa has the end token twice between two texts.
  const auto is_end = [&](const FramePart& part) { return is_token(part) && part.token == end; };
  metadata.set_boolean(ggml_key("add_sep_token"), std::ranges::count_if(spec.pair, is_end) > 2);
}

}  // namespace

void write_tokenizer(const TokenizerSpec& spec, int64_t vocab_size, Metadata& metadata) {
  if (spec.split_special_tokens) fail("it has split_special_tokens");
  TokenTable table(spec, vocab_size);
  metadata.set_string(ggml_key("pre"), "default");
  if (const auto* pieces = std::get_if<WordPieceSpec>(&spec.model)) {
    write_word_pieces(spec, *pieces, table, metadata);
  } else if (const auto* unigram = std::get_if<UnigramSpec>(&spec.model)) {
    write_unigram(spec, *unigram, table, metadata);
  } else if (has_stage<stage::ByteLevel>(spec.pre_tokenizer)) {
    write_byte_level(spec, std::get<BpeSpec>(spec.model), metadata);
  } else {
    write_marked_spaces(spec, std::get<BpeSpec>(spec.model), table, metadata);
  }
  write_frame(spec, metadata);
  metadata.set_strings(ggml_key("tokens"), table.tokens);
  std::vector<int32_t> types(table.types.size());
  std::ranges::transform(table.types, types.begin(),
                         [](TokenType type) { return static_cast<int32_t>(type); });
  metadata.set_list(ggml_key("token_type"), types);
}

}  // namespace ck::gguf
