#include "train/export/export.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <boost/json/value.hpp>

#include "convert/gguf_export.hpp"
#include "hub/name.hpp"
#include "ir/graph_json.hpp"
#include "model/adapter/adapter.hpp"
#include "model/adapter/module_names.hpp"
#include "model/family.hpp"
#include "model/folder.hpp"
#include "ops/column_weights.hpp"
#include "ops/precision.hpp"
#include "support/descriptor.hpp"
#include "support/json_parser.hpp"
#include "support/optional_file.hpp"
#include "support/text_file.hpp"
#include "support/utf8.hpp"
#include "train/export/companions.hpp"
#include "train/export/stored_form.hpp"

namespace ck {
namespace {

namespace json = boost::json;

constexpr const char* graph_file = "graph.json";
constexpr const char* merged_gguf_file = "model.gguf";

using Parameters = std::span<const Parameter>;

/// The tensors, with the names and axes that they have in transformers.
ByName<StreamedTensor> as_held(std::vector<WeightValues> weights, DType dtype) {
  ByName<StreamedTensor> held;
  for (auto& [name, tensor] : stored_form(std::move(weights), dtype)) {
    const Part* part = find_part(all_families(), name);
    const Holder holder = part == nullptr ? Holder::module : part->holder;
    if (holder == Holder::convolution && tensor.shape.size() == 2)
      tensor.shape.insert(tensor.shape.begin() + 1, 1);
    const std::string stem = name.substr(0, name.rfind('.'));
    const bool is_bare =
        holder == Holder::parameter && (name.ends_with(".weight") || name.ends_with(".bias"));
    held[!is_bare ? name : name.ends_with(".bias") ? stem + "_bias" : stem] = std::move(tensor);
  }
  return held;
}

// transformers 4 refuses a file that does not name its format.
void write_weights(const fs::path& file, std::vector<WeightValues> weights, DType dtype,
                   ByName<StreamedTensor> tensors = {}) {
  tensors.merge(as_held(std::move(weights), dtype));
  stream_tensors(file, tensors, {{"format", "pt"}});
}

StreamedTensor as_stored(const StoredTensor& tensor) {
  return {*tensor.dtype, tensor.shape, [&tensor](const ByteSink& sink) {
            std::vector<std::byte> bytes(byte_size(*tensor.dtype, element_count(tensor.shape)));
            tensor.read(0, element_count(tensor.shape), bytes.data());
            sink(bytes);
          }};
}

/// What a checkpoint has for images and sound, and the layers that predict further tokens, as they are
/// stored.
ByName<StreamedTensor> towers_of(const Model& model, bool is_wrapped) {
  ByName<StreamedTensor> towers;
  const auto* checkpoint = dynamic_cast<const StoredTensors*>(model.weights.get());
  if (checkpoint == nullptr) return towers;
  for (const auto& [name, stored] : checkpoint->tensors()) {
    const bool predicts = name.starts_with("mtp.") || name.starts_with("model.mtp.");
    if (!(predicts || (is_wrapped && peft::is_in_tower(name)))) continue;
    if (!stored.dtype || is_quantized(*stored.dtype)) continue;
    towers[name] = as_stored(stored);
  }
  return towers;
}

WeightValues values_of(const Parameter& parameter, std::span<const float> values) {
  FloatRows read = [values, length = std::ssize(values) / parameter.shape[0]](int64_t first, int64_t rows,
                                                                              float* out) {
    std::ranges::copy(values.subspan(first * length, rows * length), out);
  };
  return {source_of(parameter.weight), parameter.shape, [read = std::move(read)] { return read; }};
}

// As training sees them: rounded to the weight's dtype, whatever is stored.
WeightValues frozen_values(const Model& model, const Buffer& weight) {
  const Shape shape = model.graph.shape_of(weight);
  const auto open = [&model, weight, shape]() -> FloatRows {
    if (!model.weights) fail("weight '{}' was not trained, and has no checkpoint", weight.name);
    const auto source =
        is_quantized(weight.dtype) ? with_weighted_columns(model.graph, model.weights) : model.weights;
    return [read = source->open(weight, shape), dtype = weight.dtype,
            length = element_count(shape) / shape[0]](int64_t first, int64_t rows, float* out) {
      std::vector<std::byte> bytes(byte_size(dtype, rows * length));
      read(first, rows, bytes.data());
      convert(dtype, bytes.data(), DType::fp32, out, rows * length);
    };
  };
  return {source_of(weight), shape, open};
}

/// Supplies frozen_values(), in fp32.
class FrozenWeights final : public WeightSource {
 public:
  explicit FrozenWeights(const Model& model) : model_(model), buffers_(model.graph) {}

  void check(const Buffer& weight, const Shape& shape) const override {
    model_.weights->check(weight, shape);
  }
  RowReader open(const Buffer& weight, const Shape& /*shape*/) const override {
    return [read = frozen_values(model_, buffers_.storage(weight.name)).open()](int64_t first, int64_t rows,
                                                                                std::byte* out) {
      read(first, rows, reinterpret_cast<float*>(out));
    };
  }

 private:
  const Model& model_;
  BufferIndex buffers_;
};

ByName<const Parameter*> by_name(Parameters parameters) {
  ByName<const Parameter*> named;
  for (const Parameter& parameter : parameters) named.emplace(parameter.weight.name, &parameter);
  return named;
}

ByName<WeightValues> weights_of(const Model& model, Parameters parameters) {
  ByName<WeightValues> weights;
  for (const Buffer& buffer : model.graph.buffers) {
    if (buffer.role == Role::weight && buffer.alias_of.empty())
      weights[buffer.name] = frozen_values(model, buffer);
  }
  for (const Parameter& parameter : parameters) {
    const auto weight = weights.find(parameter.weight.name);
    if (weight != weights.end()) weight->second = values_of(parameter, parameter.values);
  }
  return weights;
}

FloatRows plus_adapter(FloatRows frozen, const Parameter& a, const Parameter& b, float scale) {
  return [frozen = std::move(frozen), &a, &b, scale](int64_t first, int64_t rows, float* out) {
    frozen(first, rows, out);
    const int64_t rank = a.shape[0];
    const int64_t length = a.shape[1];
    std::vector<float> change(length);
    for (int64_t row = 0; row < rows; ++row) {
      std::ranges::fill(change, 0);
      for (int64_t r = 0; r < rank; ++r) {
        const float factor = b.values[(first + row) * rank + r];
        for (int64_t k = 0; k < length; ++k) change[k] += factor * a.values[r * length + k];
      }
      for (int64_t k = 0; k < length; ++k) out[row * length + k] += scale * change[k];
    }
  };
}

DType stored_dtype(const Graph& graph) {
  const ByName<ck_dtype_set> matrices = matrix_dtypes(graph);
  const auto is_wide_matrix = [&](const Buffer& buffer) {
    return matrices.contains(buffer.name) && buffer.dtype != DType::bf16;
  };
  return std::ranges::any_of(graph.buffers, is_wide_matrix) ? DType::fp32 : DType::bf16;
}

// An adapter that was added in may have brought a larger vocabulary, or a head of its own.
json::value updated_config(const fs::path& path, const Graph& graph) {
  json::value config = parse_json(read_text(path, Json::max_file_bytes));
  json::object& keys = config.as_object();
  // Norm weights and biases are fp32 even beside bf16 matrices, and transformers loads all in this dtype.
  keys["dtype"] = "float32";
  if (keys.contains("torch_dtype")) keys["torch_dtype"] = "float32";
  keys.erase("quantization_config");
  json::value* text_model = keys.if_contains("text_config");
  json::object& text = text_model != nullptr && text_model->is_object() ? text_model->get_object() : keys;
  text.erase("quantization_config");
  text["vocab_size"] = graph.dimensions.at("vocab");
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (text.contains(key)) text[key] = "float32";
  }
  if (graph.meta.at("tie_word_embeddings") == Value(false)) {
    text["tie_word_embeddings"] = false;
    keys["tie_word_embeddings"] = false;
  }
  return config;
}

// A rate stays a logarithm, as which it is trained.
bool is_logarithm(const Source& source) { return source.transform == Transform::minus_exp; }
Source own_source(const std::string& name, const Source& source) {
  return {.tensor = name, .transform = is_logarithm(source) ? source.transform : Transform::none};
}

void write_own_graph(const fs::path& folder, Graph graph, DType dtype) {
  for (Buffer& buffer : graph.buffers) {
    const Source source = source_of(buffer);
    buffer.source = is_logarithm(source) ? std::optional(own_source(buffer.name, source)) : std::nullopt;
  }
  graph.adapter.clear();
  set_weight_dtype(graph, dtype);
  graph.checkpoint = fs::canonical(folder) / files::weights;
  write_graph(graph, folder / graph_file);
}

void write_folder(const fs::path& folder, const Model& model, ByName<WeightValues> weights, DType dtype) {
  const fs::path config = describing_config(model);
  const bool is_wrapped = !config.empty() && Json::load(config).find("text_config");
  const ByName<ck_dtype_set> matrices = matrix_dtypes(model.graph);
  std::vector<WeightValues> list;
  // Such as the taps of a convolution, which its op takes only as fp32.
  std::vector<WeightValues> wide;
  for (auto& [name, weight] : weights) {
    if (config.empty()) weight.source = own_source(name, weight.source);
    // New weights, and those with an adapter added in, have the names of the text model alone.
    if (std::string& tensor = weight.source.tensor; is_wrapped && unwrapped_name(tensor) == tensor)
      tensor = peft::wrapped_spelling.of(tensor);
    // A quantised stack has its blocks along the inputs, even in a family that has [in, out] otherwise.
    if (!config.empty() && weight.shape.size() == 3) {
      const Part* part = find_part(families_of(model.graph), weight.source.tensor);
      weight.source.transpose |= part != nullptr && part->transposed;
    }
    (matrices.contains(name) ? list : wide).push_back(std::move(weight));
  }
  make_folder(folder);
  ByName<StreamedTensor> others = as_held(std::move(wide), DType::fp32);
  if (!config.empty()) others.merge(towers_of(model, is_wrapped));
  write_weights(folder / files::weights, std::move(list), dtype, std::move(others));
  copy_companions(model.folder, folder);
  if (config.empty()) return write_own_graph(folder, model.graph, dtype);
  write_json(folder / files::config, updated_config(config, model.graph));
}

void name_base(json::object& config, const Model& model) {
  std::string base = model.graph.checkpoint;
  if (config.contains("revision")) config["revision"] = nullptr;
  config["base_model_name_or_path"] = nullptr;
  if (is_hub_name(base)) {
    const size_t at = base.rfind('@');
    if (at != std::string::npos) config["revision"] = base.substr(at + 1);
    base = base.substr(0, at).substr(base.find(':') + 1);
  }
  if (!base.empty() && utf8::valid_size(base) == base.size()) config["base_model_name_or_path"] = base;
}

json::object describe_adapter(const Model& model, const Lora& lora) {
  const BufferIndex buffers(model.graph);
  const auto& given = lora.options.target_modules;
  std::set<std::string> targets(given.begin(), given.end());
  bool transposed = false;
  for (const Adapter& adapter : lora.adapters) {
    if (given.empty()) targets.insert(short_name(adapter.module));
    transposed |= peft::source_in_transformers(model.graph, buffers.at(adapter.weight)).transpose;
  }
  json::object config{{"peft_type", "LORA"},
                      {"task_type", "CAUSAL_LM"},
                      {"base_model_name_or_path", nullptr},
                      {"r", lora.options.rank},
                      {"lora_alpha", lora.options.alpha},
                      {"bias", "none"},
                      {"fan_in_fan_out", transposed},
                      {"target_modules", json::array(targets.begin(), targets.end())},
                      {"inference_mode", true}};
  // The towers have modules of the same names.
  if (lora.options.is_wrapped) config["exclude_modules"] = R"((?!model\.language_model\.).*)";
  // Readers that take it for an integer refuse "16.0".
  if (std::trunc(lora.options.alpha) == lora.options.alpha && lora.options.alpha < 1e9) {
    config["lora_alpha"] = static_cast<int64_t>(lora.options.alpha);
  }
  return config;
}

}  // namespace

void export_model(const fs::path& folder, const Model& model, Parameters parameters) {
  write_folder(folder, model, weights_of(model, parameters), stored_dtype(model.graph));
}

void export_merged_model(const fs::path& folder, const Model& model, const Lora& lora,
                         Parameters parameters) {
  ByName<WeightValues> weights = weights_of(model, parameters);
  const auto scale = static_cast<float>(lora.options.scale());
  const auto named = by_name(parameters);
  for (const Adapter& adapter : lora.adapters) {
    auto& open = weights.at(adapter.weight).open;
    open = [frozen = open, &a = *named.at(adapter.a), &b = *named.at(adapter.b), scale] {
      return plus_adapter(frozen(), a, b, scale);
    };
  }
  write_folder(folder, model, std::move(weights), DType::fp32);
}

void export_adapter(const fs::path& folder, const Model& model, const Lora& lora, Parameters parameters) {
  const auto named = by_name(parameters);
  std::vector<WeightValues> weights;
  for (const std::string& name : lora.trained()) {
    const Parameter& parameter = *named.at(name);
    weights.push_back(values_of(parameter, parameter.values));
  }
  ByName<StreamedTensor> unchanged;
  if (lora.earlier) {
    for (const auto& [name, stored] : lora.earlier->tensors->tensors()) {
      if (stored.dtype) unchanged[name] = as_stored(stored);
    }
    for (const WeightValues& weight : weights) unchanged.erase(weight.source.tensor);
  }
  json::object config =
      lora.earlier ? parse_json(lora.earlier->config.dump()).as_object() : describe_adapter(model, lora);
  config["lora_dropout"] = lora.options.dropout.value_or(0);
  name_base(config, model);
  make_folder(folder);
  write_weights(folder / files::adapter_weights, std::move(weights), DType::fp32, std::move(unchanged));
  write_json(folder / files::adapter_config, config);
}

void merge_exported_adapter(const fs::path& folder, const Model& model, const Lora& lora,
                            const fs::path& adapter_folder) {
  if (lora.earlier) {
    Model merged = model;
    merged.weights = std::make_shared<FrozenWeights>(model);
    peft::merge_adapter(merged, adapter_folder);
    return export_model(folder, merged, {});
  }
  const std::shared_ptr<const StoredTensors> stored =
      open_checkpoint(adapter_folder / files::adapter_weights);
  const BufferIndex buffers(lora.graph);
  ByName<std::vector<float>> values;
  std::vector<Parameter> parameters;
  for (const std::string& name : lora.trained()) {
    const Buffer& weight = buffers.at(name);
    const Shape shape = lora.graph.shape_of(weight);
    const std::span<float> matrix = values.try_emplace(name, element_count(shape)).first->second;
    stored->open(weight, shape)(0, shape[0], std::as_writable_bytes(matrix).data());
    parameters.push_back({.weight = weight, .shape = shape, .values = matrix});
  }
  export_merged_model(folder, model, lora, parameters);
}

void merge_into_gguf(const fs::path& folder, const Model& model, const fs::path& adapter_folder) {
  ExportSource source{model, model};
  source.merged.weights = std::make_shared<FrozenWeights>(model);
  peft::merge_adapter(source.merged, adapter_folder);
  peft::adopt_text_files(source.merged, adapter_folder);
  make_folder(folder);
  export_gguf(source, {.file = folder / merged_gguf_file, .dtype = DType::fp32});
}

bool holds_export(const fs::path& folder) {
  return has_weights(folder) || is_present(folder / merged_gguf_file);
}

fs::path exported_name(const fs::path& folder) {
  if (is_present(folder / merged_gguf_file)) return folder / merged_gguf_file;
  return is_present(folder / graph_file) ? folder / graph_file : folder;
}

void export_gradients(const fs::path& file, Parameters parameters) {
  std::vector<WeightValues> gradients;
  for (const Parameter& parameter : parameters) {
    // 1 + w has the gradient of w, and a logarithm is trained as it is stored.
    gradients.emplace_back(values_of(parameter, parameter.gradient)).source.transform = Transform::none;
  }
  write_weights(file, std::move(gradients), DType::fp32);
}

}  // namespace ck
