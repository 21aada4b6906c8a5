#include "train/start/base_model.hpp"

#include <map>

#include "formats/gguf/file.hpp"
#include "hub/name.hpp"
#include "model/adapter/adapter.hpp"
#include "model/family.hpp"
#include "model/folder.hpp"
#include "model/without_adapter.hpp"
#include "support/arithmetic.hpp"
#include "support/json.hpp"
#include "support/optional_file.hpp"
#include "train/digest.hpp"
#include "train/start/dropout.hpp"
#include "train/start/earlier_adapter.hpp"
#include "train/start/experts.hpp"
#include "train/start/initial_weights.hpp"

namespace ck {
namespace {

constexpr double default_deviation = 0.02;

void refuse_gguf(const std::string& name) {
  if (!name.empty() && (gguf::is_gguf(name) || (is_hub_name(name) && about(name, [&] {
                                                  return hub::parse_name(name).is_gguf();
                                                })))) {
    fail(Remedy::choose_training_dtype, "{}: a GGUF file cannot be trained in full", name);
  }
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

BaseModel open_with_adapter(const std::string& name, ModelOptions options,
                            const std::optional<LoraOptions>& lora) {
  if (options.random_weights && !options.adapter.empty())
    fail("an adapter cannot be used with random weights, which train from scratch");
  options.merge_adapter = true;
  options.task = Task::generate;
  if (options.random_weights) return {open_model(name, options)};
  auto [model, adapter, folder] = open_without_adapter(name, options);
  if (const std::string any = model.graph.adapter + adapter; !any.empty() && !model.weights)
    fail("{}: there are no weights for the adapter {} to go over", name, any);
  if (adapter.empty() || (lora && describes_adapter(*lora, folder)))
    return {.model = std::move(model), .adapter = folder};
  if (options.dtype.value_or(DType::fp32) != DType::fp32) {
    fail(Remedy::train_same_adapter,
         "{}: {} would round the adapter away; train in fp32, or train that adapter further", name,
         name_of(*options.dtype));
  }
  peft::merge_adapter(model, folder);
  model.graph.adapter = adapter;
  notify(fmt::format("Training starts from the base with the adapter {} added in.", adapter));
  return {std::move(model)};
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

bool names_graph_file(const std::string& name, const Model& model) {
  std::error_code absent;
  return model.config.empty() && fs::is_regular_file(name, absent) && !gguf::is_gguf(name) &&
         fs::path(name).filename() != files::adapter_config;
}

/// A digest of all that comes before the tensors.
std::string describe_gguf(const Graph& graph) {
  const fs::path path =
      open_model(graph.checkpoint, {.without_weights = true, .task = Task::generate}).folder;
  const InputFile first(gguf::part_names(path.string()).front());
  int64_t size = first.size();
  for (const auto& [name, tensor] : gguf::File::read(path).tensors) {
    if (tensor.file->path() == first.path()) size = std::min(size, tensor.offset);
  }
  std::vector<std::byte> header(std::min(size, gguf::max_header_bytes));
  first.read(0, header);
  return Digest().add(header).hex();
}

/// Null unless the weights are read straight from a checkpoint.
const StoredTensors* checkpoint_of(const Model& model) {
  return dynamic_cast<const StoredTensors*>(model.weights.get());
}

// fp16 is kept only where that rounds nothing.
void widen_fp16(Model& model, bool frozen) {
  const StoredTensors* checkpoint = frozen ? checkpoint_of(model) : nullptr;
  const BufferIndex buffers(model.graph);
  for (Buffer& buffer : model.graph.buffers) {
    if (buffer.role != Role::weight || buffer.dtype != DType::fp16) continue;
    const Buffer& stored = buffers.storage(buffer.name);
    if (checkpoint != nullptr) checkpoint->check(stored, model.graph.shape_of(stored));
    if (checkpoint == nullptr || checkpoint->stored_dtype(stored) != DType::fp16) buffer.dtype = DType::fp32;
  }
}

std::optional<DType> commonest_quantized_dtype(const Graph& graph) {
  std::map<DType, int64_t> counts;
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::weight && is_quantized(buffer.dtype))
      counts[buffer.dtype] += element_count(graph.shape_of(buffer));
  }
  if (counts.empty()) return std::nullopt;
  return std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second)->first;
}

}  // namespace

DType BaseModel::precision() const {
  if (quantized) return *quantized;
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
  std::vector<std::byte> band;
  const StoredTensors* gguf_file = is_gguf ? checkpoint_of(model) : nullptr;
  for (Buffer weight : model.graph.buffers) {
    if (weight.role != Role::weight || !weight.alias_of.empty()) continue;
    weight.dtype = gguf_file != nullptr ? gguf_file->stored_dtype(weight) : DType::fp32;
    const Shape shape = model.graph.shape_of(weight);
    const RowReader read = model.weights->open(weight, shape);
    const int64_t columns = element_count(std::span(shape).subspan(1));
    const int64_t band_rows = ceil_div(digested_at_once, columns);
    for (int64_t row = 0; row < shape[0]; row += band_rows) {
      const int64_t rows = std::min(band_rows, shape[0] - row);
      band.resize(byte_size(weight.dtype, rows * columns));
      read(row, rows, band.data());
      digest.add(band);
    }
  }
  return digest.hex();
}

BaseModel open_base_model(const std::string& name, const ModelOptions& options, uint64_t seed,
                          const std::optional<LoraOptions>& lora) {
  const bool frozen = lora.has_value();
  const DType asked = options.dtype.value_or(DType::fp32);
  if (asked == DType::fp16) fail("a model cannot be trained in fp16");
  if (!frozen) refuse_gguf(name);
  BaseModel base = open_with_adapter(name, options, lora);
  Model& model = base.model;
  if (!frozen && model.folder.filename() != files::gguf_tokenizer) refuse_gguf(model.folder);
  if (!frozen) refuse_gguf(model.graph.checkpoint);
  base.quantized = commonest_quantized_dtype(model.graph);
  if (base.quantized && !frozen)
    fail(Remedy::choose_training_dtype,
         "{}: only in fp32 or bf16 can a model be trained in full, and this one is {}", name,
         name_of(*base.quantized));
  if (base.quantized && is_quantized(asked)) base.quantized = asked;
  widen_fp16(model, frozen);

  const bool is_graph_file = names_graph_file(name, model);
  base.is_gguf = model.config.empty() && !is_graph_file;
  const Json config = base.is_gguf ? Json::parse("{}", name) : training_config(name, model);
  const std::optional<Json> text_config = config.find("text_config");
  base.is_wrapped = text_config.has_value();
  refuse_router_loss(text_config.value_or(config), model.graph);
  base.dropouts = dropouts_of(text_config.value_or(config), model.graph);
  if (config.number_or("router_jitter_noise", 0) > 0) warn("the config's router_jitter_noise is not applied");
  base.description = (is_graph_file ? Json::load(name) : config).dump();
  if (base.is_gguf) base.description = describe_gguf(model.graph) + (options.dtype ? " converted" : "");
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
