#include "language/gguf_language_writer.hpp"

#include <algorithm>
#include <map>

#include "language/gguf_language.hpp"
#include "language/gguf_tokenizer_writer.hpp"
#include "language/gguf_vocabulary.hpp"
#include "language/language.hpp"
#include "language/probe_text.hpp"
#include "support/utf8.hpp"
#include "text/tokenizer_folder.hpp"
#include "text/tokenizer_settings.hpp"

namespace ck::gguf {
namespace {

void copy_keys(const fs::path& file, std::string_view start, Metadata& metadata) {
  Metadata source = File::read(file).metadata;
  for (auto& [key, entry] : source.entries) {
    if (key.starts_with(start)) metadata.entries[key] = std::move(entry);
  }
}

/// The tokens that go around a text keep the roles that they have been given.
void write_roles(const fs::path& folder, const Language& language, int64_t vocab_size, Metadata& metadata) {
  const auto offer = [&](std::string_view role, std::optional<TokenId> id) {
    const std::string key = ggml_key(fmt::format("{}_token_id", role));
    if (id && *id < vocab_size && metadata.find(key) == nullptr) metadata.set_u32(key, *id);
  };
  const TokenizerSettings settings = TokenizerSettings::read(folder);
  for (const auto& [role, name] : {std::pair("bos", "bos_token"),
                                   {"eos", "eos_token"},
                                   {"unknown", "unk_token"},
                                   {"seperator", "sep_token"},
                                   {"padding", "pad_token"},
                                   {"mask", "mask_token"}}) {
    if (const NamedToken* named = settings.find(name))
      offer(role, language.tokenizer()->find(named->token.content));
  }
  if (const auto padding = settings.model.find("pad_token_id");
      padding && padding->is_number() && padding->number() >= 0)
    offer("padding", static_cast<TokenId>(padding->integer(0, max_token_id)));
  offer("bos", language.config().bos_id);
  for (const TokenId id : language.stop_ids()) offer("eos", id);
}

// Readers know the usual stop tokens by their spellings, and there are keys for three.
void write_stop_tokens(const Language& language, Metadata& metadata) {
  constexpr std::array keys{"eos_token_id", "eot_token_id", "eom_token_id"};
  const Vocabulary vocabulary(metadata);
  std::vector known{vocabulary.id_of("eos"), vocabulary.id_of("eot"), vocabulary.id_of("eom")};
  for (const TokenId id : language.stop_ids()) {
    if (id >= std::ssize(vocabulary.tokens()) || vocabulary.is_spelt_as_stop(id) ||
        std::ranges::count(known, std::optional(id)) != 0)
      continue;
    const auto room = std::ranges::find(known, std::optional<TokenId>());
    if (room == known.end()) {
      warn("a GGUF file has no room to say that token {} \"{:.80}\" ends a reply", id,
           vocabulary.tokens()[id]);
      continue;
    }
    *room = id;
    metadata.set_u32(ggml_key(keys.at(room - known.begin())), id);
  }
}

// Any of the first four turns sampling on.
void write_sampling(const GenerationConfig& config, Metadata& metadata) {
  if (config.do_sample) {
    metadata.set_f32("general.sampling.temp", config.temperature);
    metadata.set_i32("general.sampling.top_k", std::min<int64_t>(config.top_k, max_token_id));
    metadata.set_f32("general.sampling.top_p", config.top_p);
    metadata.set_f32("general.sampling.min_p", config.min_p);
  }
  if (config.repetition_penalty != 1)
    metadata.set_f32("general.sampling.penalty_repeat", config.repetition_penalty);
  if (!config.rules.suppress_tokens.empty())
    metadata.set_list(ggml_key("suppress_tokens"), config.rules.suppress_tokens);
  if (!config.stop_strings.empty()) warn("{}: a GGUF file cannot hold stop_strings", config.file.string());
}

/// Readers give a template only the spellings of the file's BOS and EOS, which need not be the tokenizer's:
/// Qwen's BOS is in its config alone. Where that would change a prompt, the template sets the name itself.
std::string with_own_spellings(std::string_view source, const ChatTemplate& chat,
                               const Vocabulary& vocabulary) {
  std::map<std::string, std::string> values{{"bos_token", "undefined"},
                                            {"eos_token", "undefined"},
                                            {"pad_token", "undefined"},
                                            {"unk_token", "undefined"}};
  const auto literal = [](std::string_view text) {
    return fmt::format("'{}'", utf8::replace_all(utf8::replace_all(text, "\\", "\\\\"), "'", "\\'"));
  };
  for (const auto& [name, spelling] : chat.special_tokens()) values[name] = literal(spelling);
  for (const std::string role : {"bos", "eos"}) {
    const std::optional<TokenId> id = vocabulary.id_of(role);
    if (values.at(role + "_token") == (id ? literal(vocabulary.tokens()[*id]) : "undefined"))
      values.erase(role + "_token");
  }
  std::string text;
  for (const auto& [name, value] : values) {
    if (source.find(name) != std::string_view::npos)
      text += fmt::format("{{% set {} = {} %}}\n", name, value);
  }
  return text.append(source);
}

void write_templates(const ChatTemplate& chat, Metadata& metadata) {
  const Vocabulary vocabulary(metadata);
  metadata.set_string("tokenizer.chat_template", with_own_spellings(chat.source(), chat, vocabulary));
  if (!chat.source_for_tools().empty()) {
    metadata.set_string("tokenizer.chat_template.tool_use",
                        with_own_spellings(chat.source_for_tools(), chat, vocabulary));
    metadata.set_strings("tokenizer.chat_templates", {"tool_use"});
  }
  const std::optional<TokenId> bos = vocabulary.id_of("bos");
  if (bos && metadata.boolean_or(ggml_key("add_bos_token"), false) && !chat.mentions("bos_token") &&
      !chat.mentions(vocabulary.tokens()[*bos]))
    warn("with a GGUF file a chat begins with {:.80}, which the template leaves out",
         vocabulary.tokens()[*bos]);
}

/// GGUF has no keys for an added token's options, nor for the order of two merges that make the same token.
void warn_of_other_ids(const TokenizerSpec& spec, const Tokenizer& own, const Tokenizer& written) {
  const auto differs = [&](const std::string& text) {
    return own.encode(text, {.add_special_tokens = false}) !=
           written.encode(text, {.add_special_tokens = false});
  };
  if (differs(probe_text()))
    warn("the GGUF file's tokenizer gives other ids than the model's own for some texts");
  for (const AddedToken& token : spec.added_tokens) {
    if (token.id >= written.size() || !differs(fmt::format("a{0}a {0} a", token.content))) continue;
    return warn("the GGUF file's tokenizer gives other ids than the model's own for text next to {:.80}",
                token.content);
  }
}

void write_folder(const fs::path& folder, const Language& language, int64_t vocab_size, Metadata& metadata) {
  const Tokenizer& own = language.required_tokenizer();
  const TokenizerSpec spec = read_tokenizer_spec(folder);
  about(fmt::format("{}: a GGUF file cannot hold this tokenizer", folder.string()),
        [&] { write_tokenizer(spec, vocab_size, metadata); });
  write_roles(folder, language, vocab_size, metadata);
  if (language.chats()) write_templates(language.chat_template(), metadata);
  warn_of_other_ids(spec, own, read_tokenizer({folder, metadata}));
}

}  // namespace

void write_language(Metadata& metadata, const fs::path& place, const fs::path& generation,
                    int64_t vocab_size) {
  if (is_gguf(place)) copy_keys(place, "tokenizer.", metadata);
  if (is_gguf(generation)) copy_keys(generation, "general.sampling.", metadata);
  if (is_gguf(place) && place == generation) return;
  const Language language(place, !is_gguf(place), generation);
  if (!is_gguf(place)) write_folder(place, language, vocab_size, metadata);
  write_stop_tokens(language, metadata);
  if (!is_gguf(generation)) write_sampling(language.config(), metadata);
}

}  // namespace ck::gguf
