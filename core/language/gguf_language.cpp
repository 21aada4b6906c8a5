#include "language/gguf_language.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include <fmt/format.h>

#include "language/chat_formats.hpp"
#include "language/gguf_word_splits.hpp"
#include "language/stop_tokens.hpp"
#include "support/error.hpp"
#include "support/utf8.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::gguf {
namespace {

enum class TokenType { normal = 1, unknown = 2, control = 3, user_defined = 4, unused = 5 };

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
  bool has(std::string_view token) const { return std::ranges::find(tokens_, token) != tokens_.end(); }
  /// The kind of tokenizer. Ollama's files of Gemma 4 call theirs "llama".
  std::string_view model() const {
    const std::string_view stated = metadata_.string_or(ggml_key("model"), "none");
    return stated == "llama" && metadata_.string_or(ggml_key("pre"), "") == "gemma4" ? "gemma4" : stated;
  }
  bool is_sentencepiece() const { return model() == "llama"; }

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

bool is_phi3(const Metadata& metadata, const Vocabulary& vocabulary) {
  // Some files of these models have Llama's architecture.
  std::string name(metadata.string_or("general.name", ""));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const bool named = name.find("phi-3") != std::string::npos || name.find("phi3") != std::string::npos;
  return named || (metadata.string_or("general.architecture", "") == "phi3" && vocabulary.has("<|end|>") &&
                   vocabulary.has("<|assistant|>"));
}

// A file cannot say that a token swallows white space. Those of Phi-3 and Phi-4-mini take what follows them,
// and those of Phi-4 what precedes them too.
void add_stripping(const Metadata& metadata, const Vocabulary& vocabulary, TokenizerSpec& spec) {
  constexpr std::array<std::string_view, 4> plain{"<unk>", "<s>", "<|endoftext|>", "<|endofprompt|>"};
  const bool phi4 = metadata.string_or("general.architecture", "") == "phi3" && vocabulary.has("<|im_sep|>");
  if (!phi4 && !is_phi3(metadata, vocabulary)) return;
  for (AddedToken& token : spec.added_tokens) {
    token.lstrip = phi4;
    token.rstrip = phi4 || std::ranges::count(plain, token.content) == 0;
  }
}

TokenId framing_token(const Vocabulary& vocabulary, std::string_view role) {
  const std::optional<TokenId> id = vocabulary.id_of(role);
  if (!id) fail("each text needs a {0} token, but there is no valid {0}_token_id", role);
  return *id;
}

std::vector<std::pair<std::string, std::string>> read_merges(const Metadata& metadata) {
  const Entry& entry = metadata.at(ggml_key("merges"));
  const std::vector<std::string_view> pairs = entry.strings();
  std::vector<std::pair<std::string, std::string>> merges;
  merges.reserve(pairs.size());
  for (const std::string_view pair : pairs) {
    const size_t space = pair.find(' ', 1);
    if (space == std::string_view::npos) entry.reject(fmt::format("\"{:.80}\" is not two tokens", pair));
    merges.emplace_back(pair.substr(0, space), pair.substr(space + 1));
  }
  return merges;
}

/// A tokenizer that spells a space as ▁ and has no words, without its merges.
TokenizerSpec marked_spaces_spec(const Metadata& metadata, const Vocabulary& vocabulary) {
  constexpr const char* marker = "▁";
  TokenizerSpec spec{.bpe = {.byte_fallback = true}};
  if (const auto unknown = vocabulary.id_of("unknown"))
    spec.bpe.unknown_token = vocabulary.tokens()[*unknown];
  spec.decoder = {.replacements = {{marker, " "}}, .bytes = DecoderSpec::Bytes::fallback};
  const std::string_view scheme = metadata.string_or(ggml_key("metaspace.prepend_scheme"), "always");
  if (scheme != "never" && metadata.boolean_or(ggml_key("add_space_prefix"), vocabulary.is_sentencepiece())) {
    if (scheme == "first") {
      spec.pre_tokenizer.emplace_back(
          stage::Metaspace{.prefix = stage::Metaspace::Prefix::first, .split = false});
    } else {
      spec.normalizer.emplace_back(stage::Prepend{marker});
    }
    spec.decoder.strip = " ";
    spec.decoder.strip_count = 1;
  }
  spec.normalizer.emplace_back(stage::Replace{" ", marker});
  return spec;
}

TokenizerSpec sentencepiece_spec(const Metadata& metadata, const Vocabulary& vocabulary) {
  TokenizerSpec spec = marked_spaces_spec(metadata, vocabulary);
  spec.bpe.scores = vocabulary.column("scores", 0);
  if (metadata.boolean_or(ggml_key("add_bos_token"), true)) spec.prefix = {framing_token(vocabulary, "bos")};
  return spec;
}

TokenizerSpec gemma4_spec(const Metadata& metadata, const Vocabulary& vocabulary) {
  TokenizerSpec spec = marked_spaces_spec(metadata, vocabulary);
  spec.bpe.merges = read_merges(metadata);
  // The model needs it, though early files say otherwise.
  spec.prefix = {framing_token(vocabulary, "bos")};
  return spec;
}

TokenizerSpec byte_level_spec(const Metadata& metadata, const Vocabulary& vocabulary,
                              const WordSplit& split) {
  TokenizerSpec spec{.bpe = {.merges = read_merges(metadata), .ignore_merges = split.ignore_merges}};
  for (const std::string_view pattern : split.patterns)
    spec.pre_tokenizer.emplace_back(stage::Split{std::string(pattern)});
  spec.pre_tokenizer.emplace_back(stage::ByteLevel{.split = false});
  spec.decoder.bytes = DecoderSpec::Bytes::byte_level;
  if (metadata.boolean_or(ggml_key("add_bos_token"), split.adds_bos))
    spec.prefix = {framing_token(vocabulary, "bos")};
  return spec;
}

TokenizerSpec spec_of_model(const File& file, const Vocabulary& vocabulary) {
  const std::string_view model = vocabulary.model();
  if (model == "none" || model == "no_vocab") fail("it holds no tokenizer");
  if (model == "llama") return sentencepiece_spec(file.metadata, vocabulary);
  if (model == "gemma4") return gemma4_spec(file.metadata, vocabulary);
  if (model == "gpt2") return byte_level_spec(file.metadata, vocabulary, word_split(file));
  fail("{}: \"{:.80}\" is not supported; llama, gemma4 and gpt2 are", ggml_key("model"), model);
}

TokenizerSpec read_spec(const File& file) {
  const Metadata& metadata = file.metadata;
  const Vocabulary vocabulary(metadata);
  TokenizerSpec spec = spec_of_model(file, vocabulary);
  for (const char* name : {"normalizer.lowercase", "normalizer.strip_accents"}) {
    const Entry* entry = metadata.find(ggml_key(name));
    if (entry != nullptr && !entry->is_off()) entry->reject("this setting is not supported");
  }
  if (metadata.boolean_or(ggml_key("normalizer.nfc"), false))
    spec.normalizer.emplace(spec.normalizer.begin(), stage::Nfc{});
  if (metadata.boolean_or(ggml_key("add_eos_token"), false)) spec.suffix = {framing_token(vocabulary, "eos")};
  add_tokens(vocabulary, spec);
  add_stripping(metadata, vocabulary, spec);
  return spec;
}

// A file has room for three stop ids, and many lack the one that ends a turn, or call it plain text.
std::vector<TokenId> read_stop_ids(const Vocabulary& vocabulary) {
  const std::array stated{vocabulary.id_of("eos"), vocabulary.id_of("eot"), vocabulary.id_of("eom")};
  const auto has = [&](std::string_view token) { return vocabulary.has(token); };
  std::vector<TokenId> ids;
  for (TokenId id = 0; id < std::ssize(vocabulary.tokens()); ++id) {
    const bool listed = vocabulary.is_spelt_as_stop(id) || std::ranges::count(stated, std::optional(id)) != 0;
    if (listed && ends_reply(vocabulary.tokens()[id], has)) ids.push_back(id);
  }
  return ids;
}

std::vector<TokenId> read_suppressed(const Metadata& metadata, const Vocabulary& vocabulary) {
  const Entry* entry = metadata.find(ggml_key("suppress_tokens"));
  if (entry == nullptr) return {};
  std::vector<TokenId> ids;
  for (const double id : entry->numbers()) {
    if (id >= 0 && id < static_cast<double>(vocabulary.tokens().size()))
      ids.push_back(static_cast<TokenId>(id));
  }
  return ids;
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
    GenerationConfig config{.stop_ids = read_stop_ids(vocabulary), .bos_id = vocabulary.id_of("bos")};
    config.rules.suppress_tokens = read_suppressed(file.metadata, vocabulary);
    read_sampling(file.metadata, config);
    warn_of_other_samplers(file);
    return config;
  });
}

}  // namespace ck::gguf
