#include "model/purpose.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "model/config.hpp"
#include "model/config/readout.hpp"
#include "model/folder.hpp"
#include "model/sentence_transformers.hpp"
#include "support/ascii.hpp"
#include "support/optional_file.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

Readout verdict_of_tokenizer(const fs::path& folder, const Decoder& model) {
  const Tokenizer tokenizer = load_tokenizer(folder);
  const auto id_of = [&](std::string_view word) -> int64_t {
    const std::optional<TokenId> id = tokenizer.find(word);
    if (!id || *id >= model.vocab_size)
      fail("{}: the model has no token \"{}\" to score by", folder.string(), word);
    return *id;
  };
  return {.pooling = {"last"},
          .steps = {Readout::Verdict{id_of("yes"), id_of("no")}},
          .settings = {.labels = numbered_labels(1)}};
}

/// As sentence-transformers takes a folder that has none of its files. A causal model may get no readout.
void read_plain_folder(const fs::path& folder, const Json& config, Task task, Decoder& model) {
  if (!model.readout && task == Task::score) model.readout = verdict_of_tokenizer(folder, model);
  if (!model.readout && task == Task::embed)
    model.readout = Readout{.pooling = {has_architecture(config, "ForCausalLM") ? "last" : "mean"}};
  if (!model.readout) return;
  if (is_present(folder / "1_Pooling"))
    warn("{}: it has no {}, so 1_Pooling and any other modules are not used", folder.string(),
         sentence_transformers::modules_file);
  EncoderSettings& settings = model.readout->settings;
  settings.max_length = 0;
  if (!settings.labels.empty())
    settings.activation = read_score_activation(config, {}, settings.labels.size());
  settings.chat = is_present(folder / files::chat_template) ||
                  load_or_empty(folder / tokenizer_files::config).find("chat_template").has_value();
}

void settle_lengths(const fs::path& folder, Decoder& model) {
  EncoderSettings& settings = model.readout.value().settings;
  const Json tokenizer = load_or_empty(folder / tokenizer_files::config);
  if (settings.chat && tokenizer.string_or("truncation_side", "right") != "right")
    tokenizer.at("truncation_side").reject("with a chat template, only the ends of texts can be cut");
  if (settings.max_length == 0) {
    const auto window =
        static_cast<double>(model.stated_window != 0 ? model.stated_window : model.context_window);
    // A tokenizer without a limit has 1e30.
    const double stated = tokenizer.number_or("model_max_length", tokenizer.number_or("max_len", window));
    if (stated < 1) tokenizer.reject("model_max_length must be above 0");
    settings.max_length = static_cast<int64_t>(std::min(stated, window));
  }
  const bool can_grow = !model.learned_positions && !model.firm_window;
  settings.max_positions = std::max(model.context_window, can_grow ? settings.max_length : 0);
  settings.max_length = std::min(settings.max_length, settings.max_positions);
}

}  // namespace

Decoder read_folder(const fs::path& config, const fs::path& folder, std::string_view name, Task task) {
  const Json json = Json::load(config);
  Decoder model = read_config(json);
  about(name, [&] { check_task(model, task); });
  if (!model.can_encode || task == Task::generate) return model;

  const Family& family = families_named(model.family).front();
  const bool has_modules = is_present(folder / sentence_transformers::modules_file);
  const bool is_language_model = !model.readout;
  if (has_modules) {
    sentence_transformers::read_modules(folder, json, family, model);
  } else {
    read_plain_folder(folder, json, settle_task(task, name), model);
  }
  if (!model.readout) return model;
  // Such code is how causal models are made two-way.
  if (const auto code = json.find("auto_map"); code && code->find("AutoModel") && !model.is_two_way())
    code->reject("an encoder with code of its own is not supported");
  // Elsewhere sentence-transformers joins a pair as the tokenizer does, and the model may have learnt that.
  if (model.readout->settings.chat || (is_language_model && !has_modules))
    adopt_pair_template(*model.readout, family);
  settle_lengths(folder, model);
  return model;
}

Task settle_task(Task task, std::string_view name) {
  // The last part of its path, or in the hub's cache that of its repository.
  if (const size_t cached = name.rfind("/models--"); cached != std::string_view::npos)
    name = name.substr(0, name.find("/snapshots/", cached));
  std::string last = in_lower_case(name.substr(name.rfind('/') + 1));
  std::ranges::replace_if(last, [](char letter) { return letter == ' ' || letter == '_'; }, '-');
  return task != Task::generate && last.find("qwen3-reranker") != std::string::npos ? Task::score : task;
}

void check_task(const Decoder& model, Task task) {
  check_task(model.readout.has_value(), task);
  if (model.can_encode || (task != Task::embed && task != Task::score)) return;
  std::vector<std::string_view> able;
  for (const Family& family : all_families()) {
    if (family.read_classifier != nullptr) able.push_back(family.name);
  }
  throw WrongTask(
      fmt::format("it is not an encoder, and can only generate; these types can embed and score: {}",
                  fmt::join(able, ", ")));
}

void check_task(bool is_encoder, Task task) {
  if (is_encoder && task == Task::generate)
    throw WrongTask("it is an encoder, which cannot generate or be trained");
}

void adopt_pair_template(Readout& readout, const Family& family) {
  if (readout.settings.labels.size() != 1) return;
  readout.settings.pair_template = family.pair_template;
  readout.settings.pair_prompt = family.pair_prompt;
}

}  // namespace ck
