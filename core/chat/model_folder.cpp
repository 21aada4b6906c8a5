// Finds the template and the special tokens of a Hugging Face folder, by the rules of `transformers`.
#include <algorithm>
#include <array>

#include "chat/chat_template.hpp"
#include "chat/limits.hpp"
#include "support/json.hpp"
#include "support/text_file.hpp"

namespace ck {

namespace {

using Tokens = std::map<std::string, std::string>;

// A dangling link counts, so that reading it fails and no other template takes its place.
bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type() != fs::file_type::not_found;
}

Json load_or_empty(const fs::path& path) {
  return is_present(path) ? Json::load(path) : Json::parse("{}", path.string());
}

// What a tokenizer class supplies when the files leave a token out.
Tokens class_defaults(std::string_view name) {
  const std::string end_of_text = "<|endoftext|>";
  if (name.starts_with("LlamaTokenizer"))
    return {{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}};
  if (name.starts_with("Qwen2Tokenizer"))
    return {{"eos_token", end_of_text}, {"pad_token", end_of_text}, {"unk_token", end_of_text}};
  if (name.starts_with("GPT2Tokenizer"))
    return {{"bos_token", end_of_text}, {"eos_token", end_of_text}, {"unk_token", end_of_text}};
  return {};
}

void read_token(std::string_view name, const Json& token, Tokens& tokens) {
  if (token.is_null()) {
    tokens.erase(std::string(name));
  } else {
    tokens[std::string(name)] = (token.is_object() ? token.at("content") : token).string();
  }
}

bool is_standard(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"});
  return std::ranges::find(names, name) != names.end();
}

void read_standard_tokens(const Json& file, Tokens& tokens) {
  for (const auto& [name, token] : file.members()) {
    if (is_standard(name)) read_token(name, token, tokens);
  }
}

// Such as image_token, but not the switch add_bos_token.
void read_own_tokens(const Json& file, Tokens& tokens) {
  for (const auto& [name, token] : file.members()) {
    const bool is_token = name.ends_with("_token") && (token.is_string() || token.is_object());
    if (is_token && !is_standard(name)) read_token(name, token, tokens);
  }
  if (const auto extra = file.find("extra_special_tokens"); extra && extra->is_object()) {
    for (const auto& [name, token] : extra->members()) read_token(name, token, tokens);
  }
}

Tokens special_tokens(const fs::path& folder, const Json& config) {
  Tokens tokens = class_defaults(config.string_or("tokenizer_class", ""));
  read_standard_tokens(config, tokens);
  // The older file counts only beside a configuration from before added_tokens_decoder.
  if (!config.find("added_tokens_decoder")) {
    const Json older = load_or_empty(folder / "special_tokens_map.json");
    read_standard_tokens(older, tokens);
    read_own_tokens(older, tokens);
  }
  read_own_tokens(config, tokens);
  return tokens;
}

std::string_view default_template(const Json& entry) {
  if (entry.is_object()) return entry.at("default").string();
  if (!entry.is_array()) return entry.string();
  std::optional<std::string_view> source;
  for (const Json& named : entry.items()) {
    if (named.at("name").string() == "default") source = named.at("template").string();
  }
  if (!source) entry.reject("no template is named \"default\"");
  return *source;
}

}  // namespace

std::optional<ChatTemplate> ChatTemplate::load(const fs::path& folder) {
  const fs::path config_path = folder / "tokenizer_config.json";
  const Json config = load_or_empty(config_path);
  if (const fs::path path = folder / "chat_template.jinja"; is_present(path)) {
    const std::string source = read_text(path, jinja::max_source_bytes);
    about(path.string(), [&] { check_text(source); });
    return ChatTemplate(source, path.string(), special_tokens(folder, config));
  }
  const std::optional<Json> entry = config.find("chat_template");
  if (!entry) return std::nullopt;
  return ChatTemplate(default_template(*entry), config_path.string() + ": chat_template",
                      special_tokens(folder, config));
}

}  // namespace ck
