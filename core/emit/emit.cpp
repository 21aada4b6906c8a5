#include "emit/emit.hpp"

#include <algorithm>
#include <deque>

#include <fmt/format.h>

#include "emit/abi_graph.hpp"
#include "emit/output_folder.hpp"
#include "ops/validate.hpp"
#include "plan/backend_ops.hpp"
#include "plan/lowering.hpp"

namespace ck {
namespace {

constexpr const char* weights_name = "weights.safetensors";

struct Steps {
  void add(const char* name, Graph graph) {
    names.push_back(name);
    graphs.push_back(std::move(graph));
  }

  std::vector<const char*> names;
  std::vector<Graph> graphs;
};

// Every token gets logits, so that a prompt can end anywhere in a step.
Graph lower_step(const Graph& graph, Mode mode, int64_t tokens, int64_t context, const OpRegistry& ops) {
  Lowering lowering{graph.mode.value_or(mode)};
  if (context > 0) lowering.dimensions[names::context] = context;
  if (tokens > 0) lowering.dimensions.insert({{names::tokens, tokens}, {names::output_tokens, tokens}});
  return lower(graph, lowering, ops);
}

Steps lower_steps(const Graph& graph, const EmitOptions& options, const OpRegistry& ops) {
  for (const auto& [dimension, given] :
       {std::pair(names::tokens, options.tokens), std::pair(names::context, options.context)}) {
    if (given > 0 && !graph.dimensions.contains(dimension))
      fail("it has no dimension '{}' to set", dimension);
  }
  if (graph.mode == Mode::decode && options.tokens > 1)
    fail("it is lowered to decode, so a step has one token");

  Steps steps;
  if (!graph.dimensions.contains(names::context) || graph.mode == Mode::backward) {
    steps.add("main", lower_step(graph, Mode::prefill, options.tokens, options.context, ops));
    return steps;
  }
  const int64_t window = graph.dimensions.at(names::context);
  const int64_t context = options.context > 0 ? options.context : std::min(default_emit_context, window);
  const int64_t tokens = options.tokens > 0 ? options.tokens : std::min(default_emit_tokens, context);
  if (context > window) fail("a context of {} tokens is more than the model's window of {}", context, window);
  if (tokens > context) fail("{} tokens do not fit the context of {}", tokens, context);
  if (graph.mode != Mode::decode)
    steps.add("prefill", lower_step(graph, Mode::prefill, tokens, context, ops));
  steps.add("decode", lower_step(graph, Mode::decode, 1, context, ops));
  return steps;
}

/// What an emitter hands back. The callbacks let no exception into it.
struct Reply {
  static void write(void* host, const char* name, const void* data, size_t size) noexcept {
    static_cast<Reply*>(host)->guard([&](Reply& reply) {
      if (is_blank(name) || !OutputFolder::is_plain_name(name))
        fail("the backend wants to write \"{}\", which is not a plain file name",
             name == nullptr ? "" : name);
      const std::string_view content(static_cast<const char*>(data), size);
      if (std::string_view(name) == weights_name || !reply.files.emplace(name, content).second)
        fail("the backend wants to write {}, a name that is taken", name);
    });
  }

  static void refuse(void* host, const char* message) noexcept {
    static_cast<Reply*>(host)->guard(
        [&](Reply& /*reply*/) { fail("{}", is_blank(message) ? "the backend gave no reason" : message); });
  }

  void guard(const auto& action) noexcept {
    try {
      if (!failure) action(*this);
    } catch (...) {
      failure = std::current_exception();
    }
  }

  ByName<std::string> files;
  std::exception_ptr failure;
};

ByName<std::string> call_emitter(const EmitterTable& emitter, const Steps& steps, const WeightsFile& weights,
                                 const OpRegistry& ops, const EmitOptions& options) {
  std::deque<AbiGraph> graphs;
  std::vector<const ck_emit_graph*> graph_list(steps.graphs.size());
  for (size_t i = 0; i < graph_list.size(); ++i)
    graph_list[i] = graphs.emplace_back(steps.names[i], steps.graphs[i], ops, weights).get();
  std::vector<const char*> settings;
  for (const std::string& name : emitter.settings) {
    const auto given = options.settings.find(name);
    settings.push_back(given == options.settings.end() ? nullptr : given->second.c_str());
  }

  Reply reply;
  const ck_emit_job job{.struct_size = sizeof job,
                        .format = options.format.c_str(),
                        .settings = settings.data(),
                        .graphs = graph_list.data(),
                        .graph_count = graph_list.size(),
                        .weights_file = weights.empty() ? nullptr : weights_name,
                        .host = &reply,
                        .write = Reply::write,
                        .refuse = Reply::refuse};
  emitter.emit(&job);
  if (reply.failure) std::rethrow_exception(reply.failure);
  if (reply.files.empty()) fail("the backend wrote nothing");
  return std::move(reply.files);
}

}  // namespace

void check_options(const EmitterTable& emitter, const EmitOptions& options) {
  if (std::ranges::count(emitter.formats, options.format) == 0)
    fail("the format must be one of {}", fmt::join(emitter.formats, ", "));
  for (const auto& [name, value] : options.settings) {
    if (emitter.settings.empty()) fail("the backend has no settings");
    if (std::ranges::count(emitter.settings, name) == 0)
      fail("the setting '{}' is not one of {}", name, fmt::join(emitter.settings, ", "));
  }
}

std::vector<std::string> emit(const Model& model, const EmitterTable& emitter, const BackendSet& backends,
                              const EmitOptions& options) {
  check_options(emitter, options);
  const OpRegistry ops = ops_of(backends);
  validate(model.graph, ops);
  for (const Buffer& buffer : model.graph.buffers) {
    if ((emitter.dtypes & bit(buffer.dtype)) == 0)
      fail("'{}' is {}, which the backend does not take", buffer.name, name_of(buffer.dtype));
  }
  const Steps steps = lower_steps(model.graph, options, ops);
  const WeightsFile weights(steps.graphs);
  const ByName<std::string> files = call_emitter(emitter, steps, weights, ops, options);

  if (options.check_target) {
    for (const auto& [name, content] : files) options.check_target(options.folder / name);
    if (!weights.empty()) options.check_target(options.folder / weights_name);
  }
  if (!weights.empty() && !model.weights) {
    warn(Remedy::give_weights, "the model has no checkpoint, so there is no {}", weights_name);
  }

  OutputFolder folder(options.folder, options.overwrite);
  for (const auto& [name, content] : files) {
    OutputFile file(folder.claim(name));
    file.write(content);
    file.commit();
  }
  if (!weights.empty()) {
    // Claimed even without a checkpoint, so that another model's weights cannot stay beside these files.
    const fs::path path = folder.claim(weights_name);
    if (model.weights) weights.write(path, *model.weights);
  }
  return folder.commit();
}

}  // namespace ck
