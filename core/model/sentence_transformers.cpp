#include "model/sentence_transformers.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/safetensors.hpp"
#include "model/config/keys.hpp"
#include "model/config/readout.hpp"
#include "model/folder.hpp"
#include "support/optional_file.hpp"

namespace ck::sentence_transformers {
namespace {

constexpr size_t max_modules = 64;
// That of torch's LayerNorm.
constexpr double module_norm_epsilon = 1e-5;
// The names under which modules hand on their results.
constexpr std::string_view vector_name = "sentence_embedding";
constexpr std::string_view scores_name = "scores";

struct PoolingMode {
  std::string_view name;
  /// The flag that earlier releases have for it.
  std::string_view flag;
  const char* ours;
};

// In the order in which flagged modes are joined.
constexpr std::array<PoolingMode, 6> pooling_modes{{
    {"cls", "pooling_mode_cls_token", "first"},
    {"max", "pooling_mode_max_tokens", "max"},
    {"mean", "pooling_mode_mean_tokens", "mean"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len"},
    {"weightedmean", "pooling_mode_weightedmean_tokens", "weighted_mean"},
    {"lasttoken", "pooling_mode_lasttoken", "last"},
}};

// torch's names, and ours.
constexpr std::array<std::pair<std::string_view, const char*>, 6> dense_activations{{
    {"Identity", ""},
    {"Tanh", "tanh"},
    {"GELU", "gelu"},
    {"ReLU", "relu"},
    {"SiLU", "silu"},
    {"Sigmoid", "sigmoid"},
}};

void require_value(const Json& parent, std::string_view key, std::string_view value) {
  if (parent.string_or(key, value) != value)
    parent.at(key).reject(fmt::format("only \"{}\" is supported here", value));
}

/// Fails on a member that is set, unless it is one of these.
void refuse_other_keys(const Json& parent, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : parent.members()) {
    if (std::ranges::count(known, key) == 0 && !value.is_null() && value.dump() != "{}")
      value.reject("this setting is not supported");
  }
}

Json member_or_empty(const Json& parent, std::string_view key) {
  return parent.find(key).value_or(Json::parse("{}", std::string(key)));
}

std::string read_module_path(const Json& entry) {
  const fs::path path = fs::path(entry.string_or("path", "")).lexically_normal();
  if (path.is_absolute() || (!path.empty() && *path.begin() == "..") ||
      path.native().find_first_of(std::string_view("{\0", 2)) != std::string::npos) {
    entry.at("path").reject("expected a folder within the model's");
  }
  return path == "." ? "" : path.string();
}

std::vector<std::string> read_pooling_modes(const Json& config) {
  std::vector<std::string> modes;
  const std::optional<Json> named = config.find("pooling_mode");
  if (!named) {
    for (const PoolingMode& mode : pooling_modes) {
      if (config.boolean_or(mode.flag, false)) modes.emplace_back(mode.ours);
    }
    if (modes.empty()) modes.emplace_back("mean");
    return modes;
  }
  for (const Json& name : named->is_array() ? named->items() : std::vector{*named}) {
    const auto mode = std::ranges::find(pooling_modes, name.string(), &PoolingMode::name);
    if (mode == pooling_modes.end()) name.reject(fmt::format("the pooling {} is not supported", name.dump()));
    modes.emplace_back(mode->ours);
  }
  if (modes.empty() || modes.size() > pooling_modes.size())
    named->reject(fmt::format("expected 1 to {} modes", pooling_modes.size()));
  return modes;
}

Readout read_pooling(const Json& config) {
  for (const auto& [key, value] : config.members()) {
    const bool known = key.ends_with("embedding_dimension") || key == "pooling_mode" ||
                       key == "include_prompt" ||
                       std::ranges::count(pooling_modes, key, &PoolingMode::flag) != 0;
    if (!known) value.reject("this setting is not supported");
  }
  return {.pooling = read_pooling_modes(config),
          .settings = {.pools_prompt = config.boolean_or("include_prompt", true)}};
}

Readout::Dense read_dense(const Json& config, const std::string& part) {
  Readout::Dense dense{.part = part,
                       .width = config.at("out_features").integer(1, max_width),
                       .bias = config.boolean_or("bias", true),
                       .activation = "tanh",
                       .residual = config.boolean_or("use_residual", false)};
  if (const std::optional<Json> name = config.find("activation_function")) {
    const auto known =
        std::ranges::find(dense_activations, torch_class(*name), [](const auto& pair) { return pair.first; });
    if (known == dense_activations.end())
      name->reject(fmt::format("the activation {} is not supported", name->dump()));
    dense.activation = known->second;
  }
  return dense;
}

/// Adds the step of a module that comes after the pooling.
void read_step(const fs::path& folder, const Module& module, size_t index, Decoder& model) {
  Readout& readout = model.readout.value();
  const fs::path file = folder / module.file(files::config);
  if (module.kind == "Dropout") return;
  if (!readout.settings.labels.empty()) module.entry.reject("a module after the scores is not supported");
  if (module.kind == "Normalize") {
    // It has no file of its own in earlier releases.
    const Json config = load_or_empty(module.path.empty() ? fs::path() : file);
    for (const char* key : {"module_input_name", "module_output_name"})
      require_value(config, key, vector_name);
    readout.steps.emplace_back(Readout::UnitLength{});
  } else if (module.kind == "LayerNorm") {
    const std::string part = fmt::format("norm_{}", index);
    model.parts[part] = {module.file("norm")};
    readout.steps.emplace_back(Readout::Normed{part, {Norm::Kind::layer, module_norm_epsilon}});
  } else if (module.kind == "Dense") {
    const Json config = Json::load(file);
    const Readout::Dense dense = read_dense(config, fmt::format("dense_{}", index));
    require_value(config, "module_input_name", vector_name);
    if (config.string_or("module_output_name", "") == scores_name) {
      readout.settings.labels = numbered_labels(config.at("out_features").integer(1, max_labels));
    } else {
      require_value(config, "module_output_name", vector_name);
    }
    model.parts[dense.part] = {module.file("linear")};
    model.parts[dense.part + "_residual"] = {module.file("residual")};
    readout.steps.emplace_back(dense);
  } else {
    module.entry.reject(fmt::format("the module {} is not supported here", module.entry.at("type").dump()));
  }
}

Readout read_logit_score(const Json& config, const Decoder& model) {
  require_value(config, "module_input_name", "causal_logits");
  Readout::Verdict verdict{.yes = config.at("true_token_id").integer(0, model.vocab_size - 1)};
  if (const auto no = config.find("false_token_id")) verdict.no = no->integer(0, model.vocab_size - 1);
  return {.pooling = {"last"}, .steps = {verdict}, .settings = {.labels = numbered_labels(1)}};
}

/// Returns the count of modules that it has read.
size_t read_first_modules(const fs::path& folder, std::span<const Module> modules, const Json& text_settings,
                          const Json& config, const Family& family, Decoder& model) {
  const auto config_of_second = [&](std::string_view kind) {
    if (modules.size() < 2) modules.front().entry.reject(fmt::format("a {} module must follow it", kind));
    if (modules[1].kind != kind) {
      modules[1].entry.reject(fmt::format("the module {} is not supported here; expected {}",
                                          modules[1].entry.at("type").dump(), kind));
    }
    return Json::load(folder / modules[1].file(files::config));
  };
  const std::string_view task = text_settings.string_or("transformer_task", "feature-extraction");
  std::string_view output = "logits";
  if (task == "feature-extraction") {
    output = "last_hidden_state";
    model.readout = read_pooling(config_of_second("Pooling"));
  } else if (task == "sequence-classification") {
    model.readout = read_classifier(config, family, model);
  } else if (task == "text-generation" && !model.is_two_way()) {
    model.readout = read_logit_score(config_of_second("LogitScore"), model);
  } else {
    text_settings.at("transformer_task").reject(fmt::format("the task \"{}\" is not supported", task));
  }
  const Json modalities = member_or_empty(text_settings, "modality_config");
  for (const char* modality : {"text", "message"}) {
    require_value(member_or_empty(modalities, modality), "method", "forward");
    require_value(member_or_empty(modalities, modality), "method_output_name", output);
  }
  return task == "sequence-classification" ? 1 : 2;
}

Json load_text_settings(const fs::path& folder) {
  const auto present =
      std::ranges::find_if(text_settings_files, [&](const char* name) { return is_present(folder / name); });
  return load_or_empty(folder / (present == std::end(text_settings_files) ? *text_settings_files : *present));
}

void read_text_settings(const Json& file, EncoderSettings& settings) {
  refuse_other_keys(
      file, {"max_seq_length", "do_lower_case", "transformer_task", "modality_config", "module_output_name",
             "processing_kwargs", "unpad_inputs", "model_args", "model_kwargs", "tokenizer_args",
             "processor_kwargs", "config_args", "config_kwargs"});
  for (const char* key : {"model_args", "model_kwargs", "config_args", "config_kwargs"}) {
    refuse_other_keys(member_or_empty(file, key), {"trust_remote_code", "attn_implementation", "dtype",
                                                   "torch_dtype", "add_pooling_layer", "use_cache"});
  }
  settings.lower_case = file.boolean_or("do_lower_case", false);
  settings.max_length = read_size(file, "max_seq_length", 0, max_positions);
  for (const char* key : {"processor_kwargs", "tokenizer_args"}) {
    const Json arguments = member_or_empty(file, key);
    refuse_other_keys(arguments, {"trust_remote_code", "padding_side", "model_max_length"});
    settings.max_length = read_size(arguments, "model_max_length", settings.max_length, max_positions);
  }

  const Json processing = member_or_empty(file, "processing_kwargs");
  refuse_other_keys(processing, {"text", "chat_template"});
  const Json text = member_or_empty(processing, "text");
  refuse_other_keys(text, {"max_length", "padding", "padding_side", "pad_to_multiple_of"});
  settings.max_length = read_size(text, "max_length", settings.max_length, max_positions);
  const Json chat = member_or_empty(processing, "chat_template");
  refuse_other_keys(chat, {"add_generation_prompt"});
  settings.opens_reply = chat.boolean_or("add_generation_prompt", false);
  if (const std::optional<Json> messages = member_or_empty(file, "modality_config").find("message")) {
    require_value(*messages, "format", "flat");
    if (settings.lower_case) file.at("do_lower_case").reject("it is not supported with a chat template");
    settings.chat = true;
  }
}

void read_prompts(const Json& file, EncoderSettings& settings) {
  const Json prompts = member_or_empty(file, "prompts");
  if (std::ssize(prompts.members()) > max_prompts)
    prompts.reject(fmt::format("there are more than {} prompts", max_prompts));
  for (const auto& [name, prompt] : prompts.members())
    settings.prompts[std::string(name)] = prompt.is_null() ? "" : prompt.string();
  const std::string_view usual = file.string_or("default_prompt_name", "");
  if (settings.prompts.contains(usual)) {
    settings.default_prompt = usual;
  } else if (!usual.empty() && usual != "query" && usual != "document") {  // These two default to none.
    file.at("default_prompt_name").reject("there is no such prompt");
  }
}

}  // namespace

std::vector<Module> list_modules(const fs::path& folder) {
  if (!is_present(folder / modules_file)) return {};
  const Json list = Json::load(folder / modules_file);
  const std::vector<Json> entries = list.items();
  if (entries.empty() || entries.size() > max_modules)
    list.reject(fmt::format("expected 1 to {} modules", max_modules));
  std::vector<Module> modules;
  for (const Json& entry : entries) {
    const std::string_view type = entry.at("type").string();
    const bool is_own = type.starts_with("sentence_transformers.");
    modules.push_back(
        {entry, std::string(is_own ? type.substr(type.rfind('.') + 1) : ""), read_module_path(entry)});
    if (modules.back().has_weights() && modules.back().path.empty())
      entry.reject("it needs a folder of its own");
  }
  return modules;
}

ByName<StoredTensor> list_module_tensors(const fs::path& folder) {
  ByName<StoredTensor> tensors;
  for (const Module& module : list_modules(folder)) {
    if (!module.has_weights()) continue;
    const fs::path file = folder / module.file(files::weights);
    if (!is_present(file) && fs::is_directory(file.parent_path())) refuse_other_weights(file.parent_path());
    for (auto& [name, tensor] : list_safetensors(file)) tensors[module.file("") + name] = std::move(tensor);
  }
  return tensors;
}

void read_modules(const fs::path& folder, const Json& config, const Family& family, Decoder& model) {
  const Json model_settings = load_or_empty(folder / model_settings_file);
  const std::string_view type = model_settings.string_or("model_type", "SentenceTransformer");
  if (type != "SentenceTransformer" && type != "CrossEncoder")
    model_settings.at("model_type").reject(fmt::format("a {} is not supported", type));
  const std::vector<Module> modules = list_modules(folder);
  const Module& first = modules.at(0);
  if (first.kind != "Transformer")
    first.entry.reject(fmt::format("the module {} is not supported here", first.entry.at("type").dump()));
  if (!first.path.empty()) first.entry.reject("a Transformer in a folder of its own is not supported");

  const Json text_settings = load_text_settings(folder);
  const size_t read = read_first_modules(folder, modules, text_settings, config, family, model);
  for (size_t index = read; index < modules.size(); ++index) read_step(folder, modules[index], index, model);

  EncoderSettings& settings = model.readout->settings;
  read_text_settings(text_settings, settings);
  read_prompts(model_settings, settings);
  if (!settings.labels.empty()) {
    settings.activation =
        read_score_activation(config, model_settings.find("activation_fn"), settings.labels.size());
  } else if (type == "CrossEncoder") {
    modules.back().entry.reject("the last module of a cross-encoder must give scores");
  } else if (const std::optional<Json> columns = model_settings.find("truncate_dim")) {
    model.readout->steps.emplace_back(Readout::FirstColumns{columns->integer(1, max_width)});
  }
}

}  // namespace ck::sentence_transformers
