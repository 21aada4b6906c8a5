#include "train/export/companions.hpp"

#include <algorithm>
#include <vector>

#include <boost/json/value.hpp>

#include "formats/gguf/writer.hpp"
#include "language/generation_config.hpp"
#include "language/gguf_language.hpp"
#include "model/folder.hpp"
#include "support/descriptor.hpp"
#include "support/json.hpp"
#include "support/json_format.hpp"
#include "support/json_parser.hpp"
#include "support/optional_file.hpp"
#include "text/tokenizer_folder.hpp"
#include "text/tokenizer_settings.hpp"

namespace ck {
namespace {

/// What transformers takes from config.json while there is no generation_config.json.
std::set<std::string> keys_to_carry_over() {
  std::set<std::string> keys = generation_keys();
  keys.insert({"early_stopping", "length_penalty", "pad_token_id"});  // Only for beams and batches.
  return keys;
}

/// With `keys`, only those.
boost::json::object load_settings(const fs::path& file, const std::set<std::string>& keys = {}) {
  boost::json::object settings;
  const Json root = Json::load(file);
  for (const auto& [key, value] : root.members()) {
    if (keys.empty() || (!value.is_null() && keys.contains(std::string(key))))
      settings[key] = parse_json(value.dump());
  }
  return settings;
}

/// What the file says, in the keys of generation_config.json, which replaces all of it.
boost::json::object settings_in_gguf(const fs::path& file) {
  const GenerationConfig config = gguf::read_generation_config(gguf::File::read(file));
  const auto list = [](const auto& ids) { return boost::json::array(ids.begin(), ids.end()); };
  boost::json::object settings{{"eos_token_id", list(config.stop_ids)}};
  if (config.bos_id) settings["bos_token_id"] = *config.bos_id;
  if (!config.rules.suppress_tokens.empty()) settings["suppress_tokens"] = list(config.rules.suppress_tokens);
  if (config.repetition_penalty != 1) settings["repetition_penalty"] = config.repetition_penalty;
  if (config.do_sample) {
    settings.insert({{"do_sample", true},
                     {"temperature", config.temperature},
                     {"top_p", config.top_p},
                     {"min_p", config.min_p},
                     {"top_k", config.top_k}});
  }
  return settings;
}

std::string_view name_of_class(const TokenizerSettings& settings) {
  if (settings.kind == TokenizerClass::gpt2) return "GPT2Tokenizer";
  if (settings.kind == TokenizerClass::qwen2) return "Qwen2Tokenizer";
  if (settings.kind == TokenizerClass::qwen3_5) return "Qwen3_5Tokenizer";
  if (settings.kind == TokenizerClass::gemma) return "GemmaTokenizer";
  if (settings.kind == TokenizerClass::generic) return "PreTrainedTokenizerFast";
  return settings.class_name;
}

}  // namespace

fs::path describing_config(const Model& model) {
  if (!model.config.empty()) return model.config;
  if (std::ranges::any_of(model.graph.buffers, reads_adapter) ||
      std::ranges::any_of(model.graph.buffers, reads_further_file))
    return {};
  fs::path path = model.folder / files::config;
  if (model.folder.empty() || !is_present(path)) return {};
  try {
    const Graph built = open_model(path).graph;
    const auto same_buffer = [](Buffer a, const Buffer& b) {
      a.dtype = b.dtype;
      return a == b;
    };
    const bool same = built.nodes == model.graph.nodes && built.config == model.graph.config &&
                      std::ranges::equal(built.buffers, model.graph.buffers, same_buffer);
    return same ? path : fs::path();
  } catch (const Error&) {
    return {};  // The graph's author has made up for what that config lacks.
  }
}

void write_json(const fs::path& path, const boost::json::value& value) {
  OutputFile file(path);
  file.write(format_json(value, 2));
  file.commit();
}

void copy_whole_file(const fs::path& from, const fs::path& to) {
  constexpr int64_t chunk = 1 << 20;
  const InputFile source(from);
  OutputFile target(to);
  std::vector<std::byte> bytes;
  for (int64_t done = 0; done < source.size(); done += chunk) {
    bytes.resize(std::min(chunk, source.size() - done));
    source.read(done, bytes);
    target.write(bytes);
  }
  target.commit();
}

void copy_companions(const fs::path& from, const fs::path& to) {
  if (from.empty() || from == to) return;
  std::vector<fs::path> names{files::generation_config, files::chat_template, files::older_chat_template,
                              files::gguf_tokenizer};
  names.insert(names.end(), tokenizer_files::all.begin(), tokenizer_files::all.end());
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(from / files::more_chat_templates, absent)) {
    if (entry.path().extension() == ".jinja")
      names.push_back(files::more_chat_templates / entry.path().filename());
  }
  for (const fs::path& name : names) {
    if (!is_present(from / name)) continue;
    make_folder((to / name).parent_path());
    copy_whole_file(from / name, to / name);
  }
}

void copy_gguf_tokenizer(const fs::path& from, const fs::path& to) {
  if (from.empty() || !gguf::is_gguf(from)) return;
  gguf::Metadata metadata = gguf::File::read(from).metadata;
  if (metadata.string_or("tokenizer.ggml.model", "none") == "none") return;
  std::erase_if(metadata.entries, [](const auto& entry) {
    const std::string& key = entry.first;
    return key == "general.alignment" || !(key.starts_with("general.") || key.starts_with("tokenizer."));
  });
  gguf::Writer(to / files::gguf_tokenizer, metadata, {}).commit();
}

void keep_tokenizer_class(const fs::path& from, const fs::path& to) {
  if (from.empty() || !has_tokenizer(from)) return;
  const TokenizerSettings original = TokenizerSettings::read(from);
  if (original.kind == TokenizerSettings::read(to).kind) return;
  const fs::path target = to / tokenizer_files::config;
  boost::json::object settings = is_present(target) ? load_settings(target) : boost::json::object();
  settings["tokenizer_class"] = name_of_class(original);
  write_json(target, settings);
}

void write_generation_config(const Model& model, const fs::path& to, const std::set<TokenId>& ends) {
  const fs::path target = to / files::generation_config;
  const fs::path& folder = model.generation_folder();
  if (const fs::path own = folder / files::generation_config; !folder.empty() && is_present(own))
    copy_whole_file(own, target);
  boost::json::object settings;
  if (is_present(target)) {
    settings = load_settings(target);
  } else if (!model.config.empty()) {
    settings = load_settings(model.config, keys_to_carry_over());
  } else if (!ends.empty() && !folder.empty() && gguf::is_gguf(folder)) {
    settings = settings_in_gguf(folder);
  }

  boost::json::value& stated = settings["eos_token_id"];
  boost::json::array ids;
  if (stated.is_array()) ids = stated.as_array();
  if (stated.is_int64() && stated.as_int64() >= 0) ids.push_back(stated);
  const size_t known = ids.size();
  for (const TokenId end : ends) {
    if (std::ranges::count(ids, boost::json::value(end)) == 0) ids.emplace_back(end);
  }
  if (ids.size() == known) return;
  stated = std::move(ids);
  settings.erase("_from_model_config");  // It lets transformers 4 prefer config.json.
  write_json(target, settings);
}

}  // namespace ck
