#include "train/start/base_model.hpp"

#include "formats/gguf/file.hpp"
#include "hub/name.hpp"
#include "model/family.hpp"
#include "model/folder.hpp"
#include "support/arithmetic.hpp"
#include "support/json.hpp"
#include "support/optional_file.hpp"
#include "train/digest.hpp"
#include "train/start/initial_weights.hpp"

namespace ck {
namespace {

constexpr double default_deviation = 0.02;

void refuse_gguf(const std::string& name) {
  if (!name.empty() && (gguf::is_gguf(name) || (is_hub_name(name) && about(name, [&] {
                                                  return hub::parse_name(name).is_gguf();
                                                })))) {
    fail("{}: a GGUF file cannot be trained; name the Hugging Face model that it was made from", name);
  }
}

void warn_of_dropout(const Json& config, const Graph& graph) {
  std::string asked;
  const Families families = families_of(graph);
  const std::string_view type = config.string_or("model_type", "");
  for (const Family& family : families) {
    if (family.name != type && (families.size() > 1 || config.members().empty())) continue;
    for (const auto& [key, default_rate] : family.dropouts) {
      const double rate = config.number_or(key, default_rate);
      if (rate > 0) asked += fmt::format("{}{} {}", asked.empty() ? "" : ", ", key, rate);
    }
  }
  if (!asked.empty()) warn("dropout is not applied, though the config asks for {}", asked);
}

/// A graph file has no settings for training, so they are those of its checkpoint.
Json training_config(const std::string& name, const Model& model) {
  if (!model.config.empty()) return Json::load(model.config);
  if (!model.folder.empty() && is_present(model.folder / files::config))
    return Json::load(model.folder / files::config);
  notify(
      fmt::format("{} has no checkpoint with a {} beside it, so the defaults are used: no dropout, and an "
                  "initializer_range of {} for new weights.",
                  name, files::config, default_deviation));
  return Json::parse("{}", name);
}

void refuse_unread_weights(const fs::path& folder) try {
  refuse_other_weights(folder);
} catch (const Error& error) {
  fail(Remedy::train_from_scratch, "{}", error.what());
}

InitialWeights::Options initial_options(const Json& config, const Graph& graph, uint64_t seed) {
  InitialWeights::Options options{seed, config.number_or("initializer_range", default_deviation)};
  options.families = families_of(graph);
  if (options.deviation < 0) config.at("initializer_range").reject("it cannot be negative");
  for (const Buffer& buffer : graph.buffers)
    options.layers = std::max<int64_t>(options.layers, buffer.layer + 1);
  if (const auto padding = graph.meta.find("pad_token_id"); padding != graph.meta.end()) {
    if (const auto* id = std::get_if<int64_t>(&padding->second)) options.padding_row = *id;
  }
  return options;
}

Model open_with_adapter_merged(const std::string& name, ModelOptions options) {
  if (options.random_weights && !options.adapter.empty())
    fail("an adapter cannot be used with random weights, which train from scratch");
  options.merge_adapter = true;
  options.task = Task::generate;
  Model model = open_model(name, options);
  const Graph& graph = model.graph;
  if (graph.adapter.empty() || options.random_weights) return model;
  if (!model.weights) fail("{}: there are no weights for the adapter {} to go over", name, graph.adapter);
  if (std::ranges::any_of(graph.buffers, reads_adapter)) return model;
  if (options.dtype == DType::bf16) fail("{}: bf16 would round the adapter away; train in fp32", name);
  notify(fmt::format("Training starts from the base with the adapter {} added in.", graph.adapter));
  return model;
}

bool is_its_checkpoint(const Graph& graph) try {
  if (graph.checkpoint.empty() || !graph.adapter.empty() ||
      std::ranges::any_of(graph.buffers, reads_further_file))
    return false;
  const Graph named = open_model(graph.checkpoint, {.without_weights = true, .task = Task::generate}).graph;
  return named.nodes == graph.nodes && named.config == graph.config && named.adapter.empty();
} catch (const Error&) {
  return false;  // Weights alone, or with a config that only the graph makes up for.
}

}  // namespace

DType BaseModel::precision() const {
  const auto is_bf16 = [](const Buffer& buffer) {
    return buffer.role == Role::weight && buffer.shape.size() == 2 && buffer.dtype == DType::bf16;
  };
  return std::ranges::any_of(model.graph.buffers, is_bf16) ? DType::bf16 : DType::fp32;
}

std::string BaseModel::digest() const {
  Digest digest;
  digest.add(description);
  if (from_scratch) return digest.hex();
  constexpr int64_t digested_at_once = 1 << 18;
  std::vector<float> band;
  for (Buffer weight : model.graph.buffers) {
    if (weight.role != Role::weight || !weight.alias_of.empty()) continue;
    weight.dtype = DType::fp32;
    const Shape shape = model.graph.shape_of(weight);
    const RowReader read = model.weights->open(weight, shape);
    const int64_t columns = element_count(std::span(shape).subspan(1));
    const int64_t band_rows = ceil_div(digested_at_once, columns);
    for (int64_t row = 0; row < shape[0]; row += band_rows) {
      const int64_t rows = std::min(band_rows, shape[0] - row);
      band.resize(rows * columns);
      read(row, rows, std::as_writable_bytes(std::span(band)).data());
      digest.add(band);
    }
  }
  return digest.hex();
}

BaseModel open_base_model(const std::string& name, const ModelOptions& options, uint64_t seed) {
  if (options.dtype && options.dtype != DType::fp32 && options.dtype != DType::bf16) {
    fail(Remedy::choose_training_dtype, "{} weights cannot be trained", name_of(*options.dtype));
  }
  refuse_gguf(name);
  BaseModel base{open_with_adapter_merged(name, options)};
  Model& model = base.model;
  refuse_gguf(model.folder);
  refuse_gguf(model.graph.checkpoint);
  for (Buffer& buffer : model.graph.buffers) {
    if (buffer.role != Role::weight) continue;
    if (is_quantized(buffer.dtype)) {
      fail(Remedy::choose_training_dtype, "{}: weight '{}' is {}", name, buffer.name, name_of(buffer.dtype));
    }
    if (buffer.dtype == DType::fp16) buffer.dtype = DType::fp32;
  }

  const Json config = training_config(name, model);
  const std::optional<Json> text_config = config.find("text_config");
  base.is_wrapped = text_config.has_value();
  warn_of_dropout(text_config.value_or(config), model.graph);
  const bool is_graph_file = model.config.empty();
  base.description = (is_graph_file ? Json::load(name) : config).dump();
  if (!model.weights && !is_graph_file) refuse_unread_weights(model.folder);
  base.from_scratch = !model.weights || options.random_weights;
  base.has_a_name = !base.from_scratch && is_its_checkpoint(model.graph);
  if (base.from_scratch) {
    seed = options.random_weights.value_or(seed);
    const InitialWeights::Options initial = initial_options(text_config.value_or(config), model.graph, seed);
    model.weights = std::make_shared<InitialWeights>(initial);
    if (is_graph_file) base.description += fmt::format("{} ", initial.deviation);
    if (options.random_weights) base.description += std::to_string(seed);
  }
  return base;
}

}  // namespace ck
