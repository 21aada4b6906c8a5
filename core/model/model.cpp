#include "model/model.hpp"

#include "ir/encoder_names.hpp"
#include "ir/graph_json.hpp"
#include "ir/structure.hpp"
#include "model/adapter/adapter.hpp"
#include "model/config.hpp"
#include "model/derived_numbers.hpp"
#include "model/dialect_graph.hpp"
#include "model/download.hpp"
#include "model/folder.hpp"
#include "model/footprint.hpp"
#include "model/further_files.hpp"
#include "model/gguf/architecture.hpp"
#include "model/matching.hpp"
#include "model/purpose.hpp"
#include "model/random_weights.hpp"
#include "model/without_adapter.hpp"
#include "ops/precision.hpp"
#include "ops/tables.hpp"
#include "support/error.hpp"
#include "support/optional_file.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

/// Where a checkpoint is on this machine, and what a graph calls it.
struct Location {
  std::string name;
  fs::path path;

  /// Where its tokenizer would be.
  fs::path folder() const {
    return fs::is_directory(path) || gguf::is_gguf(path) ? path : path.parent_path();
  }
};

// A file's own link is not followed: in the hub's cache it leads away from the file's neighbours.
fs::path absolute_path(const fs::path& path) {
  if (fs::is_directory(path)) return fs::canonical(path);
  return fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename();
}

Location locate(const std::string& name, HubFiles wanted, const HubChecks& checks = {}) {
  if (is_hub_name(name)) {
    Snapshot snapshot = fetch_snapshot(name, wanted, checks);
    return {std::move(snapshot.pinned_name), std::move(snapshot.path)};
  }
  const fs::path path = absolute_path(name);
  return {path.string(), path};
}

bool brings_tokenizer(const fs::path& folder) { return gguf::is_gguf(folder) || has_tokenizer(folder); }

/// Weights that come without a tokenizer use the model's own, so that is no fault of theirs.
Location locate_weights(const std::string& name, const ModelOptions& options,
                        const std::function<Graph()>& graph = {}) {
  HubChecks checks{.before_weights = [&](const fs::path& folder) {
    if (options.check_tokenizer && has_tokenizer(folder)) options.check_tokenizer(folder);
  }};
  if (graph) checks.size = [&](int64_t bytes) { check_that_weights_fit(graph(), options.dtype, bytes); };
  return locate(name, HubFiles::with_weights, checks);
}

bool uses_own_weights(const ModelOptions& options) {
  return options.weights.empty() && !options.random_weights && !options.without_weights;
}

/// `home` is the folder of `config`.
Model open_config(const fs::path& config, const Location& home, const ModelOptions& options) {
  const Decoder decoder = read_folder(config, home.path, home.name, options.task);
  std::optional<Location> weights;
  if (!options.weights.empty())
    weights = locate_weights(options.weights, options, [&] { return build_graph(decoder); });
  if (uses_own_weights(options) && has_weights(home.path)) weights = home;
  if (!weights) return {.graph = build_graph(decoder), .folder = home.path, .config = config};
  if (gguf::is_gguf(weights->path)) fail("{}: a GGUF file is a whole model; name it as MODEL", weights->name);

  const std::shared_ptr<const StoredTensors> checkpoint =
      open_checkpoint(weights->path, decoder.readout.has_value());
  Model model{build_graph(decoder, *checkpoint), checkpoint,
              brings_tokenizer(weights->folder()) ? weights->folder() : home.path, config};
  model.graph.checkpoint = weights->name;
  return model;
}

Model open_gguf(const Location& location, const ModelOptions& options) {
  if (!options.weights.empty())
    fail("{}: a GGUF file brings its own weights, so no others can be given", location.name);
  const gguf::File file = gguf::File::read(location.path);
  const Decoder decoder = gguf::read_decoder(file, options.task);
  const std::shared_ptr<const StoredTensors> checkpoint = gguf::checkpoint_of(file);
  Model model{build_graph(decoder, *checkpoint), checkpoint, location.path};
  model.graph.checkpoint = location.name;
  return model;
}

void check_gguf(const fs::path& file, const ModelOptions& options) {
  const Model model = open_gguf({file.string(), file}, options);
  if (options.check_tokenizer) options.check_tokenizer(file);
  if (!options.without_weights) check_that_weights_fit(model.graph, options.dtype);
}

Model open_by_kind(const std::string& name, ModelOptions& options);

[[noreturn]] void refuse_second_adapter(const std::string& first, const std::string& second) {
  fail("a model takes only one adapter, but this one has {} and {}; merge one into it first", first, second);
}

/// An adapter as MODEL stands for its base, with the adapter among the options.
Model open_base(const Location& adapter, ModelOptions& options) {
  if (!options.adapter.empty()) refuse_second_adapter(adapter.name, options.adapter);
  const std::string base = peft::base_of(adapter.path);
  options.adapter = adapter.name;
  if (has_tokenizer(adapter.path)) options.check_tokenizer = nullptr;
  return about(fmt::format("the base of {}", adapter.name), [&] { return open_by_kind(base, options); });
}

Model open_hub_model(const std::string& name, ModelOptions& options) {
  const HubFiles weights = options.adapter.empty() ? HubFiles::with_used_weights : HubFiles::with_weights;
  // A model that would be refused is not worth downloading.
  std::optional<Decoder> decoder;
  const HubChecks checks{
      .config =
          [&](const fs::path& config) {
            decoder = read_config(Json::load(config));
            check_task(*decoder, options.task);
          },
      .before_weights =
          [&](const fs::path& folder) {
            decoder = read_folder(folder / files::config, folder, name, options.task);
            if (options.check_tokenizer) options.check_tokenizer(folder);
          },
      .size =
          [&](int64_t bytes) { check_that_weights_fit(build_graph(decoder.value()), options.dtype, bytes); },
      .gguf = [&](const fs::path& file) { check_gguf(file, options); }};
  const Snapshot snapshot =
      fetch_snapshot(name, uses_own_weights(options) ? weights : HubFiles::without_weights, checks);
  const Location location{snapshot.pinned_name, snapshot.path};
  if (gguf::is_gguf(location.path)) return open_gguf(location, options);
  // The base that an adapter names may be its own repository.
  if (options.adapter != location.name && peft::needs_named_base(location.path, true))
    return open_base(location, options);
  if (options.adapter.empty() && peft::holds_adapter(location.path)) options.adapter = location.name;
  return open_config(location.path / files::config, location, options);
}

Model open_folder(const Location& folder, ModelOptions& options) {
  if (peft::needs_named_base(folder.path, false)) return open_base(folder, options);
  if (!is_present(folder.path / files::config)) {
    if (!has_weights(folder.path)) refuse_other_weights(folder.path);
    if (is_present(folder.path / "snapshots")) {
      fail("{}: this is the hub's cache of a model; name hf:ORG/NAME, or a folder in snapshots/",
           folder.name);
    }
    fail("{}: there is no {}, so this is not a model's folder", folder.name, files::config);
  }
  Model model = open_config(folder.path / files::config, folder, options);
  if (!model.weights && uses_own_weights(options)) refuse_other_weights(folder.path);
  return model;
}

/// The graph that a checkpoint's own description gives, if it has one that can be read.
std::optional<Graph> described_graph(const std::string& checkpoint) try {
  if (checkpoint.empty()) return std::nullopt;
  const fs::path home = locate(checkpoint, HubFiles::without_weights).folder();
  return build_graph(gguf::is_gguf(home) ? gguf::read_decoder(gguf::File::read(home))
                                         : read_config(Json::load(home / files::config)));
} catch (const std::runtime_error&) {
  return std::nullopt;  // A graph need not have one. If the weights are needed, their fault is told then.
}

Graph read_edited_graph(const Json& root, const fs::path& file, const ModelOptions& options) {
  Graph graph = read_graph(root, file);
  for (const std::string& checkpoint : {graph.checkpoint, options.weights}) {
    if (!lacks_records(graph)) break;
    if (const std::optional<Graph> origin = described_graph(checkpoint)) adopt_records(graph, *origin);
  }
  for (const std::string& node : about(file.string(), [&] { return follow_edits(graph); })) {
    warn(
        "{}: node '{}': its divisors come from no known rule, so they are used as they are, whatever "
        "rope_theta is",
        file.string(), node);
  }
  return graph;
}

ByName<std::shared_ptr<const StoredTensors>> open_further_files(const Graph& graph) {
  ByName<std::shared_ptr<const StoredTensors>> opened;
  for (const Buffer& buffer : graph.buffers) {
    if (!reads_further_file(buffer) || opened.contains(buffer.source->file)) continue;
    const std::string& file = buffer.source->file;
    opened[file] = about(fmt::format("weight '{}'", buffer.name),
                         [&] { return open_checkpoint(locate(file, HubFiles::with_weights).path); });
  }
  return opened;
}

Model open_graph(Graph graph, const ModelOptions& options) {
  const std::string own = graph.checkpoint;
  const bool replaced = !options.weights.empty();
  Model model{std::move(graph)};
  if (options.without_weights && !replaced) return model;
  if (replaced || (!own.empty() && !options.random_weights)) {
    const Location weights =
        locate_weights(replaced ? options.weights : own, options, [&] { return model.graph; });
    const std::shared_ptr<const StoredTensors> checkpoint =
        open_checkpoint(weights.path, is_encoder(model.graph));
    adopt_tensor_names(model.graph, *checkpoint);
    // With its own checkpoint, what a graph leaves out is its author's choice.
    if (const auto unused = unused_tensors(model.graph, *checkpoint); replaced && !unused.empty()) {
      warn("{}: the graph leaves tensor {} unused", checkpoint->path().string(), summarise(unused));
    }
    model.graph.checkpoint = weights.name;
    model.weights = checkpoint;
    model.folder = weights.folder();
  }
  if (!options.random_weights)
    model.weights = with_further_files(model.weights, open_further_files(model.graph));
  if (!own.empty() && !uses_own_weights(options) && (!replaced || !brings_tokenizer(model.folder))) {
    const Location original = locate(own, HubFiles::without_weights);
    if (is_present(original.path)) model.folder = original.folder();
  }
  return model;
}

Model open_dialect(const Json& root, const fs::path& file, const ModelOptions& options) {
  const dialect::Description described = dialect::recognise(root, file);
  const bool backward = described.pass == dialect::Pass::backward;
  return about(file.string(), [&]() -> Model {
    if (options.weights.empty()) return {.graph = upgrade(described), .backward = backward};
    const Location weights = locate_weights(options.weights, options);
    const std::shared_ptr<const StoredTensors> checkpoint = open_checkpoint(weights.path);
    Graph graph = upgrade(described, file, *checkpoint, weights.folder());
    graph.checkpoint = weights.name;
    return {
        .graph = std::move(graph), .weights = checkpoint, .folder = weights.folder(), .backward = backward};
  });
}

Model open_file(const fs::path& file, const ModelOptions& options) {
  if (!is_present(file)) {
    fail("{}: there is no such file or folder; a model on the hub is named hf:ORG/NAME", file.string());
  }
  if (gguf::is_gguf(file)) return open_gguf(locate(file, HubFiles::with_weights), options);
  const fs::path extension = file.extension();
  if (extension == ".safetensors" || extension == ".bin" || extension == ".pth") {
    fail("{}: weights alone are not a model; name the folder that holds {}", file.string(), files::config);
  }
  const Json root = Json::load(file);
  if (dialect::is_dialect(root)) return open_dialect(root, file, options);
  if (root.find("nodes")) {
    Graph graph = read_edited_graph(root, file, options);
    for (const std::string& key : unread_config_keys(graph)) {
      warn("{}: config.{} has no effect, as no node refers to it", file.string(), key);
    }
    return about(file.string(), [&] { return open_graph(std::move(graph), options); });
  }
  const fs::path folder = absolute_path(file).parent_path();
  return open_config(file, {folder.string(), folder}, options);
}

Model open_by_kind(const std::string& name, ModelOptions& options) try {
  if (is_hub_name(name)) return open_hub_model(name, options);
  if (fs::is_directory(name)) return open_folder(locate(name, HubFiles::with_weights), options);
  if (fs::path(name).filename() == files::adapter_config && is_present(name))
    return open_by_kind(absolute_path(name).parent_path(), options);
  return open_file(name, options);
} catch (const fs::filesystem_error& error) {
  fail("{}: {}", error.path1().string(), error.code().message());
}

std::optional<Location> find_adapter(const Model& model, const ModelOptions& options) {
  const bool has_nodes = !model.graph.adapter.empty();
  if (has_nodes && options.without_weights && options.adapter.empty()) return std::nullopt;
  std::optional<Location> adapter;
  const auto add = [&](const std::string& name) {
    if (name.empty()) return;
    const Location found = locate(name, HubFiles::adapter);
    if (adapter && fs::weakly_canonical(adapter->path) != fs::weakly_canonical(found.path))
      refuse_second_adapter(adapter->name, found.name);
    if (!adapter) adapter = found;
  };
  add(model.graph.adapter);
  add(options.adapter);
  // One that lies beside a config or weights belongs to them.
  const fs::path home = model.config.parent_path();
  if (peft::holds_adapter(home) && (model.weights || !uses_own_weights(options))) add(home);
  if (!options.weights.empty() && peft::holds_adapter(locate(options.weights, HubFiles::with_weights).path))
    add(options.weights);
  if (adapter && is_encoder(model.graph))
    fail("{}: adapters are not supported on an encoder; merge it into the model first", adapter->name);
  return adapter;
}

void add_adapter(Model& model, const Location& adapter, bool merge) {
  if (model.graph.adapter.empty()) {
    (merge ? peft::merge_adapter : peft::attach_adapter)(model, adapter.path);
  } else if (model.weights) {
    peft::supply_adapter(model, adapter.path);
  }
  model.graph.adapter = adapter.name;
}

void adopt_gguf_tokenizer(Model& model) {
  const fs::path file = model.folder / files::gguf_tokenizer;
  if (model.folder.empty() || brings_tokenizer(model.folder) || !is_present(file)) return;
  if (is_present(model.folder / files::generation_config)) model.generation = model.folder;
  model.folder = file;
}

ModelAndAdapter open_parts(const std::string& name, const ModelOptions& options, bool adds_adapter) {
  if (options.random_weights && !options.weights.empty()) {
    fail("given weights and random ones cannot be used together");
  }
  if (options.dtype && (bit(*options.dtype) & weight_dtypes) == 0) {
    fail("weights cannot be {}, unless they are stored so", name_of(*options.dtype));
  }
  ModelOptions settled = options;
  ModelAndAdapter parts{open_by_kind(name, settled)};
  Model& model = parts.model;
  adopt_gguf_tokenizer(model);
  about(name, [&] { check_task(is_encoder(model.graph), options.task); });
  if (const std::optional<Location> adapter = find_adapter(model, settled)) {
    if (adds_adapter || !model.graph.adapter.empty()) {
      add_adapter(model, *adapter, options.merge_adapter);
    } else {
      parts.name = adapter->name;
      parts.folder = adapter->path;
    }
    peft::adopt_text_files(model, adapter->path);
  }
  if (options.random_weights) model.weights = std::make_shared<RandomWeights>(*options.random_weights);
  if (options.dtype) about(name, [&] { set_dtype_of_loaded_weights(model.graph, *options.dtype); });
  return parts;
}

}  // namespace

Graph load_graph(const fs::path& file) {
  const Json root = Json::load(file);
  return dialect::is_dialect(root) ? open_dialect(root, file, {}).graph : read_edited_graph(root, file, {});
}

Model open_model(const std::string& name, const ModelOptions& options) {
  return open_parts(name, options, true).model;
}

ModelAndAdapter open_without_adapter(const std::string& name, const ModelOptions& options) {
  return open_parts(name, options, false);
}

}  // namespace ck
