#include "language/gguf_language.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <fmt/format.h>

#include "language/chat_formats.hpp"
#include "support/error.hpp"
#include "support/utf8.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::gguf {
namespace {

enum class TokenType { normal = 1, unknown = 2, control = 3, user_defined = 4, unused = 5 };

// A file has room for one or two stop ids, and many lack the one that ends a turn, or call it plain text.
constexpr std::array<std::string_view, 7> stop_spellings{
    "<|im_end|>",      "<|endoftext|>", "<|eot_id|>",           "<|eom_id|>",
    "<|end_of_text|>", "<|end|>",       "<｜end▁of▁sentence｜>"};

constexpr std::string_view llama3_words =
    R"('(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen2_words =
    R"('(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// A value of tokenizer.ggml.pre. The file holds this name alone, and not what it stands for.
struct WordSplit {
  std::string_view name;
  /// Each cuts the words of the one before.
  std::array<std::string_view, 4> patterns;
  bool ignore_merges = false;
  bool adds_bos = false;
};

constexpr std::array<WordSplit, 9> word_splits{{
    {"gpt-2", {gpt2_words}},
    {"smollm", {R"(\p{N})", gpt2_words}},
    {"llama-bpe", {llama3_words}, true, true},
    {"llama3", {llama3_words}, true, true},
    {"llama-v3", {llama3_words}, true, true},
    {"tekken", {tekken_words}, true, true},
    {"qwen2", {qwen2_words}},
    {"deepseek-r1-qwen", {qwen2_words}},
    {"default", {R"([\p{P}$+<=>^~|]+)", gpt2_words, R"(\p{N}+)", "[0-9]{3}"}},
}};

std::string ggml_key(std::string_view name) { return fmt::format("tokenizer.ggml.{}", name); }

/// The tokens, and the ids that have a role. A file without a tokenizer has none of either.
class Vocabulary {
 public:
  explicit Vocabulary(const Metadata& metadata) : metadata_(metadata) {
    if (const Entry* entry = metadata.find(ggml_key("tokens"))) tokens_ = entry->strings();
    if (std::ssize(tokens_) > max_token_id)
      fail("{} tokens are over the limit of {}", tokens_.size(), max_token_id);
  }

  const std::vector<std::string_view>& tokens() const { return tokens_; }
  bool is_sentencepiece() const { return metadata_.string_or(ggml_key("model"), "") == "llama"; }

  /// `role` is such as "bos". Files say "none" with an id outside the vocabulary.
  std::optional<TokenId> id_of(std::string_view role) const {
    constexpr std::array<std::string_view, 3> first_pieces{"unknown", "bos", "eos"};
    int64_t id = -1;
    if (const Entry* entry = metadata_.find(ggml_key(fmt::format("{}_token_id", role)))) {
      id = entry->integer(-1, std::numeric_limits<uint32_t>::max());
    } else if (const auto* piece = std::ranges::find(first_pieces, role);
               is_sentencepiece() && piece != first_pieces.end()) {
      id = piece - first_pieces.begin();
    }
    if (id < 0 || id >= std::ssize(tokens_)) return std::nullopt;
    return static_cast<TokenId>(id);
  }

  bool is_spelt_as_stop(TokenId id) const {
    return std::ranges::find(stop_spellings, tokens_[id]) != stop_spellings.end();
  }

  /// A list with a number for each token.
  std::vector<double> column(std::string_view name, double fallback) const {
    const Entry* entry = metadata_.find(ggml_key(name));
    std::vector<double> values = entry == nullptr ? std::vector(tokens_.size(), fallback) : entry->numbers();
    if (values.size() < tokens_.size()) {
      fail("{} has {} entries for {} tokens", ggml_key(name), values.size(), tokens_.size());
    }
    values.resize(tokens_.size());
    return values;
  }

 private:
  const Metadata& metadata_;
  std::vector<std::string_view> tokens_;
};

// Such as <|im_start|> or [INST]. Training keeps letters and brackets apart, so a token like this was added
// by hand, and no merge leads to it. Some converters call it normal all the same.
bool is_spelt_as_marker(std::string_view token) {
  constexpr size_t max_marker_bytes = 128;
  const bool bracketed =
      (token.starts_with('<') && token.ends_with('>')) || (token.starts_with('[') && token.ends_with(']'));
  const auto is_letter = [](char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
  };
  return bracketed && token.size() <= max_marker_bytes && std::ranges::any_of(token, is_letter);
}

void add_tokens(const Vocabulary& vocabulary, TokenizerSpec& spec) {
  const std::vector<double> types = vocabulary.column("token_type", static_cast<int>(TokenType::normal));
  spec.bpe.vocabulary.reserve(types.size());
  for (TokenId id = 0; id < std::ssize(types); ++id) {
    const auto is = [&](TokenType type) { return types[id] == static_cast<int>(type); };
    const std::string_view token = vocabulary.tokens()[id];
    if (utf8::valid_size(token) < token.size()) fail("token {} is not valid UTF-8", id);
    const bool special = is(TokenType::control) || is(TokenType::unknown) || vocabulary.is_spelt_as_stop(id);
    if (special || is(TokenType::user_defined)) {
      spec.added_tokens.push_back({id, std::string(token), special});
    } else if (is(TokenType::normal) && is_spelt_as_marker(token)) {
      spec.chat_markers.push_back(id);
    }
    spec.bpe.vocabulary.emplace_back(is(TokenType::unused) ? "" : token);
  }
}

void add_framing(const Metadata& metadata, const Vocabulary& vocabulary, bool adds_bos, TokenizerSpec& spec) {
  const auto add = [&](std::string_view role, bool by_default, std::vector<TokenId>& ids) {
    if (!metadata.boolean_or(ggml_key(fmt::format("add_{}_token", role)), by_default)) return;
    const std::optional<TokenId> id = vocabulary.id_of(role);
    if (!id) fail("each text needs a {0} token, but there is no valid {0}_token_id", role);
    ids.push_back(*id);
  };
  add("bos", adds_bos, spec.prefix);
  add("eos", false, spec.suffix);
}

TokenizerSpec sentencepiece_spec(const Metadata& metadata, const Vocabulary& vocabulary) {
  constexpr const char* marker = "▁";
  TokenizerSpec spec;
  spec.bpe.scores = vocabulary.column("scores", 0);
  spec.bpe.byte_fallback = true;
  if (const auto unknown = vocabulary.id_of("unknown"))
    spec.bpe.unknown_token = vocabulary.tokens()[*unknown];
  spec.decoder = {.replacements = {{marker, " "}}, .bytes = DecoderSpec::Bytes::fallback};
  if (metadata.boolean_or(ggml_key("add_space_prefix"), true)) {
    spec.normalizer.emplace_back(stage::Prepend{marker});
    spec.decoder.strip = " ";
    spec.decoder.strip_count = 1;
  }
  spec.normalizer.emplace_back(stage::Replace{" ", marker});
  add_framing(metadata, vocabulary, true, spec);
  return spec;
}

const WordSplit& word_split(const File& file) {
  const std::string key = ggml_key("pre");
  if (file.metadata.find(key) == nullptr) {
    warn("{}: {} is missing, so text may be split otherwise than in training", file.path.string(), key);
  }
  const std::string_view name = file.metadata.string_or(key, "default");
  const auto* split = std::ranges::find(word_splits, name, &WordSplit::name);
  if (split != word_splits.end()) return *split;
  std::array<std::string_view, word_splits.size()> known;
  std::ranges::transform(word_splits, known.begin(), &WordSplit::name);
  fail("{}: \"{:.80}\" is not supported; these are: {}", key, name, fmt::join(known, ", "));
}

TokenizerSpec byte_level_spec(const Metadata& metadata, const Vocabulary& vocabulary,
                              const WordSplit& split) {
  TokenizerSpec spec;
  const Entry& merges = metadata.at(ggml_key("merges"));
  const std::vector<std::string_view> pairs = merges.strings();
  spec.bpe.merges.reserve(pairs.size());
  for (const std::string_view pair : pairs) {
    const size_t space = pair.find(' ', 1);
    if (space == std::string_view::npos) merges.reject(fmt::format("\"{:.80}\" is not two tokens", pair));
    spec.bpe.merges.emplace_back(pair.substr(0, space), pair.substr(space + 1));
  }
  spec.bpe.ignore_merges = split.ignore_merges;
  for (const std::string_view pattern : split.patterns) {
    if (!pattern.empty()) spec.pre_tokenizer.emplace_back(stage::Split{std::string(pattern)});
  }
  spec.pre_tokenizer.emplace_back(stage::ByteLevel{.split = false});
  spec.decoder.bytes = DecoderSpec::Bytes::byte_level;
  add_framing(metadata, vocabulary, split.adds_bos, spec);
  return spec;
}

TokenizerSpec read_spec(const File& file) {
  const Metadata& metadata = file.metadata;
  const std::string_view model = metadata.string_or(ggml_key("model"), "none");
  if (model == "none" || model == "no_vocab") fail("it holds no tokenizer");
  if (model != "llama" && model != "gpt2") {
    fail("{}: \"{:.80}\" is not supported; llama and gpt2 are", ggml_key("model"), model);
  }
  for (const char* name : {"normalizer.lowercase", "normalizer.strip_accents", "suppress_tokens"}) {
    const Entry* entry = metadata.find(ggml_key(name));
    if (entry != nullptr && !entry->is_off()) entry->reject("this setting is not supported");
  }
  const Vocabulary vocabulary(metadata);
  TokenizerSpec spec = vocabulary.is_sentencepiece()
                           ? sentencepiece_spec(metadata, vocabulary)
                           : byte_level_spec(metadata, vocabulary, word_split(file));
  if (metadata.boolean_or(ggml_key("normalizer.nfc"), false))
    spec.normalizer.emplace(spec.normalizer.begin(), stage::Nfc{});
  add_tokens(vocabulary, spec);
  return spec;
}

// The converter copies these from generation_config.json, but leaves do_sample behind.
void read_sampling(const Metadata& metadata, GenerationConfig& config) {
  const auto read = [&](std::string_view name, double& value, bool is_probability) {
    const Entry* entry = metadata.find(fmt::format("general.sampling.{}", name));
    if (entry == nullptr) return false;
    value = entry->number();
    if (value < 0) entry->reject("must not be negative");
    if (is_probability && value > 1) entry->reject("must not be above 1");
    return true;
  };
  config.do_sample |= read("temp", config.temperature, false);
  config.do_sample |= read("top_p", config.top_p, true);
  config.do_sample |= read("min_p", config.min_p, true);
  read("penalty_repeat", config.repetition_penalty, false);
  if (config.repetition_penalty == 0) fail("general.sampling.penalty_repeat: must be above 0");
  constexpr int64_t llama_cpp_last_n = 64;
  const Entry* last_n = metadata.find("general.sampling.penalty_last_n");
  config.penalty_last_n =
      last_n == nullptr ? llama_cpp_last_n : last_n->integer(-1, std::numeric_limits<int32_t>::max());
  if (const Entry* top_k = metadata.find("general.sampling.top_k")) {
    config.top_k = std::max<int64_t>(top_k->integer(-1, std::numeric_limits<int32_t>::max()), 0);
    config.do_sample = true;
  }
}

void warn_of_other_samplers(const File& file) {
  for (const char* name : {"xtc_probability", "mirostat", "sequence"}) {
    const Entry* entry = file.metadata.find(fmt::format("general.sampling.{}", name));
    if (entry != nullptr && !entry->is_off()) warn("{}: {} is not applied", file.path.string(), entry->key);
  }
}

}  // namespace

Tokenizer read_tokenizer(const File& file) {
  return about(file.path.string(), [&] { return Tokenizer(read_spec(file)); });
}

std::optional<ChatTemplate> read_chat_template(const File& file) {
  const Entry* entry = file.metadata.find("tokenizer.chat_template");
  if (entry == nullptr || entry->is_off()) return std::nullopt;
  std::map<std::string, std::string> spellings;
  const std::string_view source = about(file.path.string(), [&] {
    const Vocabulary vocabulary(file.metadata);
    for (const auto& [role, name] : {std::pair("bos", "bos_token"),
                                     {"eos", "eos_token"},
                                     {"unknown", "unk_token"},
                                     {"padding", "pad_token"}}) {
      if (const auto id = vocabulary.id_of(role)) spellings[name] = vocabulary.tokens()[*id];
    }
    return entry->string();
  });
  const std::string origin = fmt::format("{}: {}", file.path.string(), entry->key);
  if (!is_format_name(source)) return ChatTemplate(source, origin, std::move(spellings));
  return ChatTemplate(about(origin, [&] { return template_of_format(source); }), origin,
                      std::move(spellings));
}

GenerationConfig read_generation_config(const File& file) {
  return about(file.path.string(), [&] {
    const Vocabulary vocabulary(file.metadata);
    GenerationConfig config{.bos_id = vocabulary.id_of("bos")};
    const std::array stated{vocabulary.id_of("eos"), vocabulary.id_of("eot"), vocabulary.id_of("eom")};
    for (TokenId id = 0; id < std::ssize(vocabulary.tokens()); ++id) {
      if (vocabulary.is_spelt_as_stop(id) || std::ranges::count(stated, std::optional(id)) != 0)
        config.stop_ids.push_back(id);
    }
    read_sampling(file.metadata, config);
    warn_of_other_samplers(file);
    return config;
  });
}

}  // namespace ck::gguf
