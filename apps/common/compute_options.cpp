#include "common/compute_options.hpp"

#include "encode/encoder.hpp"
#include "runtime/state_range.hpp"

namespace ck::cli {

void ComputeOptions::add_to(CommandLine& line) {
  add_kernel_options_to(line);
  line.dtype("kv-dtype", kv_dtype, bit(DType::fp32) | bit(DType::fp16) | bit(DType::q8_0),
             "Of the KV cache: fp32, fp16 or q8_0. Default: fp16, and fp32 with fp32 weights");
  line.flag("reproducible", reproducible, "Use only kernels whose bits are the same in any batch");
}

void ComputeOptions::add_kernel_options_to(CommandLine& line) {
  line.section("Computing");
  line.text("backend", "NAME", backend, "auto (default), a backend's name, or its .so file");
  line.flag("strict", strict, "Fail where that backend lacks a kernel, instead of using another's");
  add_threads_and_json_to(line);
}

void ComputeOptions::add_threads_and_json_to(CommandLine& line) {
  line.integer("threads", threads, 1, max_threads,
               "Default: one for each useful core, within affinity and CPU quota");
  line.flag("json", json, "Print the result as JSON");
}

void ModelArguments::add_to(CommandLine& line, const char* dtype_help) {
  line.positional(name);
  add_weight_options_to(line, dtype_help);
  line.text("adapter", "DIR", options.adapter, "Apply this PEFT LoRA adapter: a folder or hf:ORG/NAME");
}

void ModelArguments::add_weight_options_to(CommandLine& line, const char* dtype_help) {
  line.section("Model");
  line.weight_dtype("dtype", options.dtype, dtype_help);
  line.text("weights", "PATH", options.weights, "Use this checkpoint instead of the model's own");
  line.integer("random-weights", options.random_weights, 0, max_seed, "Use random weights from this seed");
}

Model ModelArguments::open() const {
  if (name.empty()) throw UsageError("a MODEL is needed");
  if (!options.weights.empty() && options.random_weights) {
    throw UsageError("--weights and --random-weights exclude each other");
  }
  return open_model(name, options);
}

LoadedModel load(const ModelArguments& model, const ComputeOptions& compute, bool as_written) {
  BackendSet backends = select_backends(compute.backend, compute.strict);
  backends.only_batch_invariant = compute.reproducible;
  Model opened = model.open();
  return about(model.name, [&] {
    if (as_written && opened.backward)
      opened.graph = lower(std::move(opened.graph), {Mode::backward}, OpRegistry());
    if (compute.kv_dtype)
      opened.graph = with_kv_dtype(std::move(opened.graph), *compute.kv_dtype, OpRegistry());
    std::shared_ptr<const EncoderLanguage> encoder;
    if (is_encoder(opened.graph)) {
      backends = for_encoders(std::move(backends));
      if (!as_written) encoder = std::make_shared<const EncoderLanguage>(opened);
    }
    return LoadedModel{std::make_unique<Engine>(std::move(opened.graph), opened.weights, std::move(backends)),
                       opened.folder, opened.generation, std::move(encoder)};
  });
}

}  // namespace ck::cli
