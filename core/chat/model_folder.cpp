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

using Templates = std::map<std::string, NamedTemplate>;

// Of the named templates, these are the ones that a chat can choose.
Templates template_files(const fs::path& folder) {
  Templates templates;
  const auto read = [&](const std::string& name, const fs::path& path) {
    if (!is_present(path)) return;
    std::string source = read_text(path, jinja::max_source_bytes);
    about(path.string(), [&] { check_text(source); });
    templates[name] = {std::move(source), path.string()};
  };
  read("default", folder / "chat_template.jinja");
  for (const std::string name : {"default", "tool_use"})
    read(name, folder / "additional_chat_templates" / (name + ".jinja"));
  return templates;
}

// One template, an object of them, or a list of their names and texts.
Templates template_entry(const Json& entry, const std::string& origin) {
  Templates templates;
  const auto read = [&](std::string_view name, const Json& source) {
    templates[std::string(name)] = {std::string(source.string()),
                                    name == "default" ? origin : fmt::format("{}: {}", origin, name)};
  };
  if (entry.is_object()) {
    for (const auto& [name, source] : entry.members()) read(name, source);
  } else if (entry.is_array()) {
    for (const Json& named : entry.items()) read(named.at("name").string(), named.at("template"));
  } else {
    read("default", entry);
  }
  return templates;
}

}  // namespace

std::optional<ChatTemplate> ChatTemplate::load(const fs::path& folder) {
  const Json config = load_or_empty(folder / "tokenizer_config.json");
  if (const Templates files = template_files(folder); !files.empty())
    return from_named(files, folder.string(), special_tokens(folder, config));
  // A tokenizer reads the first of these, and a processor the second.
  for (const std::string_view name : {"tokenizer_config.json", "chat_template.json"}) {
    const Json file = name == "tokenizer_config.json" ? config : load_or_empty(folder / name);
    const std::string origin = (folder / name).string() + ": chat_template";
    if (const std::optional<Json> entry = file.find("chat_template"))
      return from_named(template_entry(*entry, origin), origin, special_tokens(folder, config));
  }
  return std::nullopt;
}

}  // namespace ck
