// Finds the template of a Hugging Face folder, by the rules of `transformers`.
#include "chat/chat_template.hpp"
#include "chat/limits.hpp"
#include "support/json.hpp"
#include "support/optional_file.hpp"
#include "support/text_file.hpp"
#include "text/tokenizer_settings.hpp"

namespace ck {

namespace {

using Templates = std::map<std::string, NamedTemplate>;

// Of the named templates, these are the ones that a chat can choose.
Templates template_files(const fs::path& folder) {
  Templates templates;
  const auto read = [&](const std::string& name, const std::string& file) {
    if (!is_present(folder / file)) return;
    const fs::path path = folder / file;
    templates[name] = {read_text(path, jinja::max_source_bytes), path.string()};
  };
  read("default", "chat_template.jinja");
  for (const std::string name : {"default", "tool_use"})
    read(name, "additional_chat_templates/" + name + ".jinja");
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
  const TokenizerSettings settings = TokenizerSettings::read(folder);
  if (const Templates files = template_files(folder); !files.empty())
    return from_named(files, folder.string(), settings.spellings());
  // A tokenizer reads the first of these, and a processor the others.
  for (const std::string_view name :
       {"tokenizer_config.json", "chat_template.json", "processor_config.json"}) {
    if (!is_present(folder / name)) continue;
    const Json file = name == "tokenizer_config.json" ? settings.config : Json::load(folder / name);
    const std::string origin = (folder / name).string() + ": chat_template";
    if (const std::optional<Json> entry = file.find("chat_template"))
      return from_named(template_entry(*entry, origin), origin, settings.spellings());
  }
  return std::nullopt;
}

}  // namespace ck
