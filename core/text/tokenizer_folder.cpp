#include "text/tokenizer_folder.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/optional_file.hpp"
#include "text/declared_tokens.hpp"
#include "text/encoder_stages.hpp"
#include "text/frames.hpp"
#include "text/older_tokenizers.hpp"
#include "text/tokenizer_json.hpp"
#include "text/tokenizer_settings.hpp"
#include "text/word_patterns.hpp"

namespace ck {
namespace {

bool is_byte_level_class(TokenizerClass kind) {
  return kind == TokenizerClass::gpt2 || kind == TokenizerClass::roberta || kind == TokenizerClass::qwen2 ||
         kind == TokenizerClass::qwen3_5;
}

void use_llama_stages(const Json& config, TokenizerSpec& spec) {
  using Prefix = stage::Metaspace::Prefix;
  const bool prefixed = config.boolean_or("add_prefix_space", true);
  const Prefix when = config.boolean_or("legacy", false) ? Prefix::always : Prefix::first;
  const stage::Metaspace metaspace{.prefix = prefixed ? when : Prefix::never, .split = false};
  spec.normalizer.clear();
  spec.pre_tokenizer = {metaspace};
  spec.decoder = {.replacements = {{metaspace.marker, " "}},
                  .bytes = DecoderSpec::Bytes::fallback,
                  .strip = " ",
                  .strip_count = prefixed ? 1 : 0};
}

void use_gemma_stages(TokenizerSpec& spec) {
  spec.normalizer = {stage::Replace{" ", "▁"}};
  spec.decoder = {.replacements = {{"▁", " "}}, .bytes = DecoderSpec::Bytes::fallback};
}

void use_byte_level_stages(const TokenizerSettings& settings, TokenizerSpec& spec) {
  const bool qwen = settings.kind == TokenizerClass::qwen2 || settings.kind == TokenizerClass::qwen3_5;
  spec.normalizer.clear();
  spec.pre_tokenizer.clear();
  if (qwen) {
    spec.normalizer.emplace_back(stage::UnicodeForm{});
    spec.pre_tokenizer.emplace_back(
        stage::Split{std::string(settings.kind == TokenizerClass::qwen2 ? qwen2_words : qwen35_words)});
  }
  spec.pre_tokenizer.emplace_back(
      stage::ByteLevel{settings.config.boolean_or("add_prefix_space", false), !qwen});
  spec.decoder = {.bytes = DecoderSpec::Bytes::byte_level};
}

// These classes always put their own stages in place of the file's. That would lose some that the model was
// trained with, such as SmolLM2's Digits, so here it takes a setting that asks for a change.
void apply_stated_stages(const TokenizerSettings& settings, TokenizerSpec& spec) {
  const std::optional<Json> prefixed = settings.config.find("add_prefix_space");
  if (settings.kind == TokenizerClass::llama && (prefixed || settings.config.find("legacy")))
    use_llama_stages(settings.config, spec);
  const bool differs =
      prefixed && std::ranges::any_of(spec.pre_tokenizer, [&](const PreTokenizerStage& each) {
        const auto* byte_level = std::get_if<stage::ByteLevel>(&each);
        return byte_level != nullptr && byte_level->add_prefix_space != prefixed->boolean();
      });
  if (differs && is_byte_level_class(settings.kind)) use_byte_level_stages(settings, spec);
}

// Some of Mistral's large vocabularies were published with Llama 3's pattern.
void apply_mistral_pattern(const TokenizerSettings& settings, TokenizerSpec& spec) {
  constexpr size_t large_vocabulary = 100'000;
  const std::string_view version = settings.model.string_or("transformers_version", "4.");
  const std::string_view type = settings.model.string_or("model_type", "");
  if (settings.config.boolean_or("fix_mistral_regex", false) && version.starts_with("4.") &&
      (type == "mistral" || type == "mistral3" || type == "ministral") &&
      spec.vocabulary.size() > large_vocabulary && spec.pre_tokenizer.size() > 1) {
    spec.pre_tokenizer[0] = stage::Split{std::string(tekken_words)};
  }
}

void refuse_unsupported_settings(const Json& config) {
  constexpr std::string_view cause = "this setting is not supported";
  if (const auto files = config.find("fast_tokenizer_files"); files && !files->items().empty())
    files->reject(cause);
  // Without this key, `transformers` does not clean up after BPE.
  const auto forced = config.find("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output");
  if (forced && forced->boolean() && config.boolean_or("clean_up_tokenization_spaces", false))
    forced->reject(cause);
}

TokenId id_of_role(const fs::path& folder, const TokenizerSettings& settings, const TokenizerSpec& spec,
                   std::string_view name) {
  const NamedToken* role = settings.find(name);
  const auto token =
      std::ranges::find(spec.added_tokens, role != nullptr ? role->token.content : "", &AddedToken::content);
  if (token == spec.added_tokens.end())
    fail("{}: {} is empty", (folder / tokenizer_files::config).string(), name);
  return token->id;
}

void frame_as_stated(const fs::path& folder, const TokenizerSettings& settings, TokenizerSpec& spec) {
  const auto wanted = [&](std::string_view name) -> std::optional<TokenId> {
    if (!settings.config.boolean_or(fmt::format("add_{}", name), false) || settings.find(name) == nullptr)
      return std::nullopt;
    return id_of_role(folder, settings, spec, name);
  };
  frame_each_text(wanted("bos_token"), wanted("eos_token"), spec);
}

// The encoders' classes keep little of a tokenizer.json but its vocabulary, if that is of their kind.
void apply_encoder_class(const fs::path& folder, const TokenizerSettings& settings, TokenizerSpec& spec) {
  const Json& config = settings.config;
  const auto id_of = [&](std::string_view role) { return id_of_role(folder, settings, spec, role); };
  if (settings.kind == TokenizerClass::bert && std::holds_alternative<WordPieceSpec>(spec.model)) {
    const bool lowercase = config.boolean_or("do_lower_case", true);
    use_bert_stages({.space_ideographs = config.boolean_or("tokenize_chinese_chars", true),
                     .strip_accents = config.boolean_or("strip_accents", lowercase),
                     .lowercase = lowercase},
                    spec);
    spec.model = WordPieceSpec{.unknown_token = std::get<WordPieceSpec>(spec.model).unknown_token};
    frame_as_bert(id_of("cls_token"), id_of("sep_token"), spec);
  } else if (settings.kind == TokenizerClass::xlm_roberta &&
             std::holds_alternative<UnigramSpec>(spec.model)) {
    use_xlm_roberta_stages(config.boolean_or("add_prefix_space", true), spec);
    frame_as_roberta(id_of("bos_token"), id_of("eos_token"), spec);
  } else if (settings.kind == TokenizerClass::roberta) {
    frame_as_roberta(id_of("cls_token"), id_of("sep_token"), spec);
  }
}

bool gives_types(const TokenizerSettings& settings, const TokenizerSpec& spec) {
  const std::optional<Json> inputs = settings.config.find("model_input_names");
  if (inputs)
    return std::ranges::any_of(inputs->items(),
                               [](const Json& name) { return name.string() == "token_type_ids"; });
  return settings.kind == TokenizerClass::bert ||
         (settings.kind == TokenizerClass::other && std::holds_alternative<WordPieceSpec>(spec.model));
}

void apply_general_settings(const TokenizerSettings& settings, TokenizerSpec& spec) {
  spec.split_special_tokens = settings.config.boolean_or("split_special_tokens", false);
  spec.gives_types = gives_types(settings, spec);
  if (const auto side = settings.config.find("truncation_side"))
    spec.cuts_from_left = side->string() == "left";
}

/// The file to blame for a tokenizer that cannot be built.
const char* main_file(const fs::path& folder) {
  if (is_present(folder / tokenizer_files::whole)) return tokenizer_files::whole;
  const TokenizerClass kind = TokenizerSettings::read(folder).kind;
  if (kind == TokenizerClass::bert) return tokenizer_files::word_pieces;
  return is_byte_level_class(kind) ? tokenizer_files::merges : tokenizer_files::sentencepiece;
}

/// Beside tokenizer.json, `transformers` ignores add_bos_token and add_eos_token.
TokenizerSpec read_whole_form(const fs::path& folder, const TokenizerSettings& settings) {
  TokenizerSpec spec = read_tokenizer_json(folder / tokenizer_files::whole);
  apply_stated_stages(settings, spec);
  apply_mistral_pattern(settings, spec);
  add_declared_tokens(folder, read_numbered_tokens(folder, settings, spec.added_tokens), settings, spec);
  return spec;
}

TokenizerSpec read_older_form(const fs::path& folder, TokenizerSettings settings) {
  if (settings.kind == TokenizerClass::other || settings.kind == TokenizerClass::xlm_roberta) {
    fail("{}: there is no {}, without which the tokenizer_class \"{:.80}\" is not supported", folder.string(),
         tokenizer_files::whole, settings.class_name);
  }
  NumberedTokens numbered = read_numbered_tokens(folder, settings, {});
  TokenizerSpec spec;
  if (is_byte_level_class(settings.kind)) {
    spec = read_vocabulary_and_merges(folder);
    use_byte_level_stages(settings, spec);
  } else if (settings.kind == TokenizerClass::bert) {
    spec = read_word_pieces(folder, settings);
  } else if (is_present(folder / tokenizer_files::sentencepiece)) {
    spec = read_sentencepiece(folder, settings, numbered);
    if (settings.kind == TokenizerClass::llama) use_llama_stages(settings.config, spec);
    if (settings.kind == TokenizerClass::gemma) use_gemma_stages(spec);
  } else {
    fail(
        "{}: the vocabulary does not say how text is split: it needs {}, or else the tokenizer_class "
        "GPT2Tokenizer, Qwen2Tokenizer, RobertaTokenizer or BertTokenizer and a model that uses it",
        folder.string(), tokenizer_files::whole);
  }
  add_declared_tokens(folder, numbered, settings, spec);
  frame_as_stated(folder, settings, spec);
  return spec;
}

}  // namespace

bool has_tokenizer(const fs::path& folder) {
  return is_present(folder / tokenizer_files::whole) || is_present(folder / tokenizer_files::sentencepiece) ||
         is_present(folder / tokenizer_files::vocabulary) ||
         is_present(folder / tokenizer_files::word_pieces);
}

TokenizerSpec read_tokenizer_spec(const fs::path& folder) {
  if (!has_tokenizer(folder)) {
    fail("{}: there is no {}{}", folder.string(), tokenizer_files::whole,
         is_present(folder / tokenizer_files::tekken)
             ? ", and tekken.json is not read; take the model's transformers or GGUF form, which has its own "
               "tokenizer"
             : "");
  }
  const TokenizerSettings settings = TokenizerSettings::read(folder);
  refuse_unsupported_settings(settings.config);
  const bool whole = is_present(folder / tokenizer_files::whole);
  TokenizerSpec spec = whole ? read_whole_form(folder, settings) : read_older_form(folder, settings);
  apply_encoder_class(folder, settings, spec);
  apply_general_settings(settings, spec);
  return spec;
}

Tokenizer load_tokenizer(const fs::path& folder, bool lower_case) {
  TokenizerSpec spec = read_tokenizer_spec(folder);
  if (lower_case) spec.normalizer.insert(spec.normalizer.begin(), stage::Lowercase{});
  return about((folder / main_file(folder)).string(), [&] { return Tokenizer(std::move(spec)); });
}

}  // namespace ck
