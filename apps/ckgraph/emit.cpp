#include "emit/emit.hpp"

#include <boost/json/value.hpp>

#include "common/compute_options.hpp"
#include "common/overwriting.hpp"
#include "graph.hpp"
#include "runtime/state_range.hpp"
#include "support/printable_json.hpp"

namespace ck::cli {

int graph_emit(const Arguments& arguments) {
  CommandLine line("ckgraph emit MODEL --backend=NAME --format=FORMAT -o DIR",
                   "Writes a model as a program for another compiler, with its weights.");
  std::string backend_name;
  std::string folder;
  bool json = false;
  EmitOptions options;
  ModelArguments model;
  std::optional<DType> kv_dtype;
  const auto take_setting = [&](const std::string& given) {
    const size_t equals = given.find('=');
    if (equals == std::string::npos) fail("expected NAME=VALUE, found \"{}\"", given);
    const std::string name = given.substr(0, equals);
    if (!options.settings.emplace(name, given.substr(equals + 1)).second) fail("'{}' is set twice", name);
  };
  line.text("output,o", "DIR", folder, "The folder to write into");
  line.flag("force", options.overwrite, "Replace files of the same names in that folder");
  line.text("backend", "NAME", backend_name, "A graph backend, such as hlir, or its .so file");
  line.text("format", "FORMAT", options.format, "For hlir: cpp, mlir or stablehlo");
  line.repeated(
      "set", "NAME=VALUE", take_setting,
      "A setting of the backend; may be repeated. For hlir's cpp: arch, resource, pipeline, include");
  line.integer("tokens", options.tokens, 1, max_count,
               "Tokens in a prefill step. Default: 128, or the context if less");
  line.integer("context", options.context, 1, max_count,
               "Positions that the KV cache holds. Default: 4096, or the model's window if less");
  line.dtype("kv-dtype", kv_dtype, bit(DType::fp32) | bit(DType::fp16),
             "Of the KV cache: fp32 or fp16. Default: fp32 with bf16 weights, else as on the CPU");
  line.flag("json", json, "Print the result as JSON");
  model.add_to(line);
  if (!line.parse(arguments)) return success;
  if (folder.empty()) throw UsageError("-o DIR is needed");
  if (backend_name.empty()) throw UsageError("--backend is needed");
  options.folder = folder;

  const BackendSet backends = select_graph_backend(backend_name);
  const EmitterTable& emitter = *backends.preferred->emitter;
  try {
    check_options(emitter, options);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  Model opened = model.open();
  // An emitted program cannot widen its cache when a bf16 model's keys prove too large for fp16.
  const auto is_bf16_weight = [](const Buffer& buffer) {
    return buffer.role == Role::weight && buffer.dtype == DType::bf16;
  };
  if (!kv_dtype && std::ranges::any_of(opened.graph.buffers, is_bf16_weight)) kv_dtype = DType::fp32;
  if (kv_dtype)
    opened.graph = about(model.name, [&] { return with_kv_dtype(opened.graph, *kv_dtype, OpRegistry()); });
  options.check_target = [&](const fs::path& file) {
    refuse_overwriting(file, places_of(model.name, opened.folder, opened.graph));
  };
  const auto files = about(model.name, [&] { return emit(opened, emitter, backends, options); });
  if (json)
    print(printable_json({{"folder", folder}, {"files", boost::json::array(files.begin(), files.end())}}));
  return success;
}

}  // namespace ck::cli
