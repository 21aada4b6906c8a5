#include "text/tokenizer_settings.hpp"

#include <algorithm>
#include <array>

#include "support/optional_file.hpp"
#include "text/sentencepiece.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

constexpr auto standard_roles = std::to_array<std::string_view>(
    {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"});
constexpr size_t max_roles = 1024;

/// The class that `transformers` has for some types of model.
struct RegisteredClass {
  TokenizerClass kind;
  /// For these it overrules the class that the folder names.
  std::vector<std::string_view> always;
  std::vector<std::string_view> by_default;
};

std::vector<RegisteredClass> registered_classes() {
  return {{TokenizerClass::generic,
           {"granite", "granitemoe", "granitemoehybrid", "granitemoeshared", "ministral", "ministral3",
            "mistral", "mistral3", "mixtral", "modernbert", "phi3"},
           {}},
          {TokenizerClass::gemma, {}, {"gemma", "gemma2", "gemma3", "gemma3_text"}},
          {TokenizerClass::bert, {}, {"bert", "nomic_bert"}},
          {TokenizerClass::roberta, {}, {"roberta"}},
          {TokenizerClass::xlm_roberta, {}, {"xlm-roberta"}},
          {TokenizerClass::gpt2, {}, {"gpt2"}},
          {TokenizerClass::qwen2, {"qwen2"}, {"qwen3", "qwen3_moe", "qwen3_vl", "qwen3_vl_moe"}},
          {TokenizerClass::qwen3_5,
           {"qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"},
           {"qwen3_5_text", "qwen4", "qwen4_moe", "qwen4_moe_text", "qwen4_text"}}};
}

TokenizerClass class_named(std::string_view name) {
  if (name.ends_with("Fast")) name.remove_suffix(4);
  if (name == "LlamaTokenizer") return TokenizerClass::llama;
  if (name == "GPT2Tokenizer") return TokenizerClass::gpt2;
  if (name == "Qwen2Tokenizer") return TokenizerClass::qwen2;
  if (name == "Qwen3_5Tokenizer") return TokenizerClass::qwen3_5;
  if (name == "GemmaTokenizer") return TokenizerClass::gemma;
  if (name == "BertTokenizer") return TokenizerClass::bert;
  if (name == "RobertaTokenizer") return TokenizerClass::roberta;
  if (name == "XLMRobertaTokenizer") return TokenizerClass::xlm_roberta;
  const bool generic = name.empty() || name == "PreTrainedTokenizer" || name == "TokenizersBackend";
  return generic ? TokenizerClass::generic : TokenizerClass::other;
}

bool is_byte_level(const fs::path& folder) {
  return is_present(folder / tokenizer_files::whole) &&
         read_bytes(folder / tokenizer_files::whole, Json::max_file_bytes).find("\"ByteLevel\"") !=
             std::string::npos;
}

// Many folders name a wrong class, so the model's type and the tokenizer's file can overrule it.
TokenizerClass choose_class(const fs::path& folder, std::string_view name, std::string_view model_type) {
  for (const auto& [kind, always, by_default] : registered_classes()) {
    if (std::ranges::count(always, model_type) != 0 ||
        (name.empty() && std::ranges::count(by_default, model_type) != 0))
      return kind;
  }
  const TokenizerClass named = class_named(name);
  return named == TokenizerClass::llama && is_byte_level(folder) ? TokenizerClass::generic : named;
}

std::map<std::string_view, std::string> class_tokens(const fs::path& folder, TokenizerClass kind) {
  if (kind == TokenizerClass::generic && !is_present(folder / tokenizer_files::whole) &&
      is_present(folder / tokenizer_files::sentencepiece)) {
    const SentencePieceModel model = SentencePieceModel::read(folder / tokenizer_files::sentencepiece);
    return {{"bos_token", model.bos}, {"eos_token", model.eos}, {"unk_token", model.unknown}};
  }
  const std::string end_of_text = "<|endoftext|>";
  if (kind == TokenizerClass::llama)
    return {{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}};
  if (kind == TokenizerClass::gemma) {
    return {{"bos_token", "<bos>"},
            {"eos_token", "<eos>"},
            {"unk_token", "<unk>"},
            {"pad_token", "<pad>"},
            {"mask_token", "<mask>"}};
  }
  if (kind == TokenizerClass::bert) {
    return {{"unk_token", "[UNK]"},
            {"sep_token", "[SEP]"},
            {"pad_token", "[PAD]"},
            {"cls_token", "[CLS]"},
            {"mask_token", "[MASK]"}};
  }
  if (kind == TokenizerClass::roberta || kind == TokenizerClass::xlm_roberta) {
    return {{"bos_token", "<s>"},   {"eos_token", "</s>"}, {"unk_token", "<unk>"},  {"sep_token", "</s>"},
            {"pad_token", "<pad>"}, {"cls_token", "<s>"},  {"mask_token", "<mask>"}};
  }
  if (kind == TokenizerClass::qwen2 || kind == TokenizerClass::qwen3_5)
    return {{"eos_token", end_of_text}, {"pad_token", end_of_text}, {"unk_token", end_of_text}};
  if (kind == TokenizerClass::gpt2)
    return {{"bos_token", end_of_text}, {"eos_token", end_of_text}, {"unk_token", end_of_text}};
  return {};
}

size_t rank_of_role(std::string_view name) {
  return std::ranges::find(standard_roles, name) - standard_roles.begin();
}

void set_role(std::string_view name, const Json& entry, std::vector<NamedToken>& named) {
  const auto known = std::ranges::find(named, name, &NamedToken::name);
  if (entry.is_null()) {
    if (known != named.end()) named.erase(known);
    return;
  }
  NamedToken role{std::string(name), read_declared_token(entry, true)};
  if (known != named.end()) {
    *known = std::move(role);
  } else {
    if (named.size() == max_roles)
      entry.reject("more than " + std::to_string(max_roles) + " tokens have a name");
    named.push_back(std::move(role));
  }
}

void read_standard_roles(const Json& file, std::vector<NamedToken>& named) {
  for (const auto& [name, entry] : file.members()) {
    if (is_standard_role(name)) set_role(name, entry, named);
  }
}

// Such as image_token, but not the switch add_bos_token.
void read_own_roles(const Json& file, std::vector<NamedToken>& named) {
  for (const auto& [name, entry] : file.members()) {
    const bool is_token = name.ends_with("_token") && (entry.is_string() || entry.is_object());
    if (is_token && !is_standard_role(name)) set_role(name, entry, named);
  }
  if (const auto extra = file.find("extra_special_tokens"); extra && extra->is_object()) {
    for (const auto& [name, entry] : extra->members()) set_role(name, entry, named);
  }
}

/// Whether there is such a list.
bool read_token_list(const Json& file, std::string_view key, std::vector<AddedToken>& tokens) {
  const std::optional<Json> list = file.find(key);
  if (!list || list->is_object()) return false;
  for (const Json& entry : list->items()) tokens.push_back(read_declared_token(entry, true));
  return true;
}

void read_extra_tokens(const Json& older, TokenizerSettings& settings) {
  constexpr std::string_view key = "extra_special_tokens";
  constexpr std::string_view former_key = "additional_special_tokens";
  std::vector<AddedToken>& extra = settings.extra;
  const std::optional<Json> stated = settings.config.find(key);
  const bool names_roles = stated && stated->is_object() && !stated->members().empty();
  settings.extra_is_final = read_token_list(settings.config, key, extra);
  if (extra.empty() && !names_roles)
    settings.extra_is_final |= read_token_list(settings.config, former_key, extra);
  settings.extra_is_final |= read_token_list(older, key, extra);
  if (!settings.extra_is_final && !read_token_list(older, former_key, extra))
    read_token_list(settings.config, former_key, extra);
}

}  // namespace

bool is_standard_role(std::string_view name) { return rank_of_role(name) < standard_roles.size(); }

AddedToken read_declared_token(const Json& entry, bool special) {
  if (!entry.is_object())
    return {.content = std::string(entry.string()), .special = special, .normalized = !special};
  special |= entry.boolean_or("special", false);
  return {.content = std::string(entry.at("content").string()),
          .special = special,
          .normalized = entry.boolean_or("normalized", !special),
          .lstrip = entry.boolean_or("lstrip", false),
          .rstrip = entry.boolean_or("rstrip", false),
          .single_word = entry.boolean_or("single_word", false)};
}

TokenizerSettings TokenizerSettings::read(const fs::path& folder) {
  TokenizerSettings settings{load_or_empty(folder / tokenizer_files::config),
                             load_or_empty(folder / "config.json")};
  const Json& config = settings.config;
  settings.class_name = config.string_or("tokenizer_class", settings.model.string_or("tokenizer_class", ""));
  settings.kind = choose_class(folder, settings.class_name, settings.model.string_or("model_type", ""));
  for (const auto& [name, spelling] : class_tokens(folder, settings.kind)) {
    if (!spelling.empty())
      settings.named.push_back({std::string(name), {.content = spelling, .special = true}, false});
  }

  // The older file counts only beside a configuration from before added_tokens_decoder.
  const Json older = config.find("added_tokens_decoder")
                         ? Json::parse("{}", "")
                         : load_or_empty(folder / tokenizer_files::special_tokens);
  read_standard_roles(config, settings.named);
  read_standard_roles(older, settings.named);
  read_own_roles(older, settings.named);
  read_own_roles(config, settings.named);
  std::ranges::stable_sort(settings.named, {},
                           [](const NamedToken& role) { return rank_of_role(role.name); });
  read_extra_tokens(older, settings);
  return settings;
}

const NamedToken* TokenizerSettings::find(std::string_view name) const {
  const auto role = std::ranges::find(named, name, &NamedToken::name);
  return role == named.end() ? nullptr : &*role;
}

std::map<std::string, std::string> TokenizerSettings::spellings() const {
  std::map<std::string, std::string> result;
  for (const NamedToken& role : named) result[role.name] = role.token.content;
  return result;
}

}  // namespace ck
