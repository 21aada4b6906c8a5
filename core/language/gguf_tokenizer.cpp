#include <algorithm>
#include <array>

#include "language/gguf_language.hpp"
#include "language/gguf_vocabulary.hpp"
#include "language/gguf_word_splits.hpp"
#include "support/ascii.hpp"
#include "support/error.hpp"
#include "support/utf8.hpp"
#include "text/encoder_stages.hpp"
#include "text/frames.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::gguf {
namespace {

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

// The converter marks the pieces that begin a word, with ▁, where BERT marks those that do not.
std::string bert_spelling(std::string_view token, bool is_control) {
  constexpr std::string_view marker = "▁";
  if (token.starts_with(marker)) return std::string(token.substr(marker.size()));
  return (is_control ? "" : WordPieceSpec().continuation) + std::string(token);
}

void add_tokens(const Vocabulary& vocabulary, TokenizerSpec& spec) {
  const std::vector<double> types = vocabulary.column("token_type", static_cast<int>(TokenType::normal));
  spec.vocabulary.reserve(types.size());
  for (TokenId id = 0; id < std::ssize(types); ++id) {
    const auto is = [&](TokenType type) { return types[id] == static_cast<int>(type); };
    std::string token(vocabulary.tokens()[id]);
    if (utf8::valid_size(token) < token.size()) fail("token {} is not valid UTF-8", id);
    const bool special = is(TokenType::control) || is(TokenType::unknown) || vocabulary.is_spelt_as_stop(id);
    if (std::holds_alternative<WordPieceSpec>(spec.model)) token = bert_spelling(token, special);
    if (special || is(TokenType::user_defined)) {
      spec.added_tokens.push_back({id, token, special});
    } else if (is(TokenType::normal) && is_spelt_as_marker(token)) {
      spec.chat_markers.push_back(id);
    }
    spec.vocabulary.emplace_back(is(TokenType::unused) ? std::string() : std::move(token));
  }
}

bool is_phi3(const Metadata& metadata, const Vocabulary& vocabulary) {
  // Some files of these models have Llama's architecture.
  const std::string name = in_lower_case(metadata.string_or("general.name", ""));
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

/// The token of that role, if each text is to have it.
std::optional<TokenId> stated_framing(const Metadata& metadata, const Vocabulary& vocabulary,
                                      std::string_view role, bool by_default) {
  if (!metadata.boolean_or(ggml_key(fmt::format("add_{}_token", role)), by_default)) return std::nullopt;
  return framing_token(vocabulary, role);
}

// A file does not say how two texts go together, but an encoder's end token tells its kind.
void add_frames(const Metadata& metadata, const Vocabulary& vocabulary, std::optional<TokenId> begin,
                TokenizerSpec& spec, bool ends_by_default = false) {
  const std::optional<TokenId> end = stated_framing(metadata, vocabulary, "eos", ends_by_default);
  if (!begin || !end) return frame_each_text(begin, end, spec);
  (vocabulary.tokens()[*end] == "</s>" ? frame_as_roberta : frame_as_bert)(*begin, *end, spec);
}

/// A tokenizer that spells a space as ▁ and has no words.
TokenizerSpec marked_spaces_spec(const Metadata& metadata, const Vocabulary& vocabulary, BpeSpec bpe) {
  constexpr const char* marker = "▁";
  bpe.byte_fallback = true;
  if (const auto unknown = vocabulary.id_of("unknown")) bpe.unknown_token = vocabulary.tokens()[*unknown];
  TokenizerSpec spec{.model = std::move(bpe)};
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
  TokenizerSpec spec = marked_spaces_spec(metadata, vocabulary, {.scores = vocabulary.column("scores", 0)});
  add_frames(metadata, vocabulary, stated_framing(metadata, vocabulary, "bos", true), spec);
  return spec;
}

TokenizerSpec gemma4_spec(const Metadata& metadata, const Vocabulary& vocabulary) {
  TokenizerSpec spec = marked_spaces_spec(metadata, vocabulary, {.merges = read_merges(metadata)});
  // The model needs it, though early files say otherwise.
  add_frames(metadata, vocabulary, framing_token(vocabulary, "bos"), spec);
  return spec;
}

TokenizerSpec byte_level_spec(const Metadata& metadata, const Vocabulary& vocabulary,
                              const WordSplit& split) {
  TokenizerSpec spec{.model = BpeSpec{.merges = read_merges(metadata), .ignore_merges = split.ignore_merges}};
  spec.pre_tokenizer = split.stages();
  spec.decoder.bytes = DecoderSpec::Bytes::byte_level;
  add_frames(metadata, vocabulary, stated_framing(metadata, vocabulary, "bos", split.adds_bos), spec);
  return spec;
}

/// The first of the roles that the file states, or else the token of that spelling.
TokenId bert_token(const Vocabulary& vocabulary, std::initializer_list<std::string_view> roles,
                   std::string_view spelling) {
  for (const std::string_view role : roles) {
    if (const auto id = vocabulary.id_of(role)) return *id;
  }
  const auto token = std::ranges::find(vocabulary.tokens(), spelling);
  if (token == vocabulary.tokens().end()) fail("the vocabulary has no {}", spelling);
  return static_cast<TokenId>(token - vocabulary.tokens().begin());
}

TokenizerSpec word_piece_spec(const Metadata& metadata, const Vocabulary& vocabulary) {
  const std::string_view unknown = vocabulary.tokens()[bert_token(vocabulary, {"unknown"}, "[UNK]")];
  TokenizerSpec spec{.model = WordPieceSpec{.unknown_token = bert_spelling(unknown, true)}};
  // Earlier converters do not say, but a vocabulary that has capitals was made without lowering them.
  const bool lowercase =
      metadata.boolean_or(ggml_key("normalizer.lowercase"), !vocabulary.has("▁The") && !vocabulary.has("▁A"));
  use_bert_stages({.strip_accents = metadata.boolean_or(ggml_key("normalizer.strip_accents"), lowercase),
                   .lowercase = lowercase},
                  spec);
  frame_as_bert(bert_token(vocabulary, {"cls", "bos"}, "[CLS]"),
                bert_token(vocabulary, {"seperator", "eos"}, "[SEP]"), spec);
  return spec;
}

// As transformers' classes do, it always drops extra spaces: the converter may take that from another
// setting.
TokenizerSpec unigram_spec(const Metadata& metadata, const Vocabulary& vocabulary) {
  TokenizerSpec spec{.model = UnigramSpec{vocabulary.column("scores", 0), vocabulary.id_of("unknown")}};
  if (const Entry* map = metadata.find(ggml_key("precompiled_charsmap"));
      map != nullptr && !map->bytes.empty())
    spec.normalizer.emplace_back(stage::MapCharacters{map->bytes});
  use_xlm_roberta_stages(metadata.boolean_or(ggml_key("add_space_prefix"), true), spec);
  // Its encoders are all of XLM-RoBERTa's kind, whose files may leave the framing out.
  add_frames(metadata, vocabulary, stated_framing(metadata, vocabulary, "bos", true), spec, true);
  return spec;
}

TokenizerSpec spec_of_model(const File& file, const Vocabulary& vocabulary) {
  const std::string_view model = vocabulary.model();
  if (model == "none" || model == "no_vocab") fail("it holds no tokenizer");
  if (model == "llama") return sentencepiece_spec(file.metadata, vocabulary);
  if (model == "gemma4") return gemma4_spec(file.metadata, vocabulary);
  if (model == "gpt2") return byte_level_spec(file.metadata, vocabulary, word_split(file));
  if (model == "bert") return word_piece_spec(file.metadata, vocabulary);
  if (model == "t5") return unigram_spec(file.metadata, vocabulary);
  fail("{}: \"{:.80}\" is not supported; llama, gemma4, gpt2, bert and t5 are", ggml_key("model"), model);
}

TokenizerSpec read_spec(const File& file) {
  const Metadata& metadata = file.metadata;
  const Vocabulary vocabulary(metadata);
  TokenizerSpec spec = spec_of_model(file, vocabulary);
  for (const char* name : {"normalizer.lowercase", "normalizer.strip_accents"}) {
    const Entry* entry = metadata.find(ggml_key(name));
    if (entry != nullptr && !entry->is_off() && vocabulary.model() != "bert")
      entry->reject("this setting is not supported");
  }
  if (metadata.boolean_or(ggml_key("normalizer.nfc"), false))
    spec.normalizer.emplace(spec.normalizer.begin(), stage::UnicodeForm{});
  add_tokens(vocabulary, spec);
  add_stripping(metadata, vocabulary, spec);
  return spec;
}

}  // namespace

Tokenizer read_tokenizer(const File& file) {
  return about(file.path.string(), [&] { return Tokenizer(read_spec(file)); });
}

}  // namespace ck::gguf
