#include "text/tokenizer_folder.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/optional_file.hpp"
#include "text/declared_tokens.hpp"
#include "text/older_tokenizers.hpp"
#include "text/tokenizer_json.hpp"
#include "text/tokenizer_settings.hpp"
#include "text/word_patterns.hpp"

namespace ck {
namespace {

bool is_byte_level_class(TokenizerClass kind) {
  return kind == TokenizerClass::gpt2 || kind == TokenizerClass::qwen2 || kind == TokenizerClass::qwen3_5;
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
  const bool qwen = settings.kind != TokenizerClass::gpt2;
  spec.normalizer.clear();
  spec.pre_tokenizer.clear();
  if (qwen) {
    spec.normalizer.emplace_back(stage::Nfc{});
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
      spec.bpe.vocabulary.size() > large_vocabulary && spec.pre_tokenizer.size() > 1) {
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

std::vector<TokenId> framing_token(const TokenizerSettings& settings, const TokenizerSpec& spec,
                                   std::string_view name) {
  const std::optional<Json> wanted = settings.config.find(fmt::format("add_{}", name));
  const NamedToken* role = settings.find(name);
  if (!wanted || !wanted->boolean() || role == nullptr) return {};
  const auto token = std::ranges::find(spec.added_tokens, role->token.content, &AddedToken::content);
  if (token == spec.added_tokens.end()) wanted->reject(fmt::format("{} is empty", name));
  return {token->id};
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
  if (settings.kind == TokenizerClass::other) {
    fail("{}: there is no {}, without which the tokenizer_class \"{:.80}\" is not supported", folder.string(),
         tokenizer_files::whole, settings.class_name);
  }
  NumberedTokens numbered = read_numbered_tokens(folder, settings, {});
  TokenizerSpec spec;
  if (is_byte_level_class(settings.kind)) {
    spec.bpe = read_vocabulary_and_merges(folder);
    use_byte_level_stages(settings, spec);
  } else if (is_present(folder / tokenizer_files::sentencepiece)) {
    spec = read_sentencepiece(folder, settings, numbered);
    if (settings.kind == TokenizerClass::llama) use_llama_stages(settings.config, spec);
    if (settings.kind == TokenizerClass::gemma) use_gemma_stages(spec);
  } else {
    fail(
        "{}: {} does not say how text is split: it needs the tokenizer_class GPT2Tokenizer or Qwen2Tokenizer "
        "and a model that uses it, or else {}",
        folder.string(), tokenizer_files::vocabulary, tokenizer_files::whole);
  }
  add_declared_tokens(folder, numbered, settings, spec);
  spec.prefix = framing_token(settings, spec, "bos_token");
  spec.suffix = framing_token(settings, spec, "eos_token");
  return spec;
}

}  // namespace

bool has_tokenizer(const fs::path& folder) {
  return is_present(folder / tokenizer_files::whole) || is_present(folder / tokenizer_files::sentencepiece) ||
         is_present(folder / tokenizer_files::vocabulary);
}

Tokenizer load_tokenizer(const fs::path& folder) {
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
  spec.split_special_tokens = settings.config.boolean_or("split_special_tokens", false);
  const char* older =
      is_byte_level_class(settings.kind) ? tokenizer_files::merges : tokenizer_files::sentencepiece;
  return about((folder / (whole ? tokenizer_files::whole : older)).string(),
               [&] { return Tokenizer(std::move(spec)); });
}

}  // namespace ck
