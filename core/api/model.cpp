// Registries, models and plans.
#include "api/handles.hpp"
#include "encode/encoder.hpp"
#include "generate/settings.hpp"
#include "host/resources.hpp"
#include "ir/graph_json.hpp"
#include "plan/backend_ops.hpp"
#include "runtime/text_model.hpp"
#include "runtime/usual_step.hpp"
#include "support/extension.hpp"

using namespace ck;
using namespace ck::api;

// NOLINTBEGIN(readability-identifier-naming): the public header names them.

struct ck_registry {
  BackendSet backends;
  OpRegistry ops = ops_of(backends);
  std::vector<BackendFile> installed = discover_backends(backends.host);
  Description description;
  const ck_registry_info* info = description.add(ops, backends, installed);
};

struct ck_plan {
  /// The plan points into it.
  std::shared_ptr<const Engine> engine;
  Plan plan;
  int threads;
  Overview overview;
  Description description;
  const ck_plan_info* info = description.add(plan, threads, overview);
};

// NOLINTEND(readability-identifier-naming)

namespace ck::api {
namespace {

// A template that cannot be read only matters once there is a chat.
void load_language(ck_model& model, const Model& source) {
  if (is_encoder(source.graph)) {
    model.encoder = std::make_shared<const EncoderLanguage>(source);
    model.language = std::make_shared<const Language>("", false);
    model.chat_problem = "an encoder does not chat";
    return;
  }
  try {
    model.language = std::make_shared<const Language>(source.folder, true, source.generation);
    model.chat_problem = "the model has no chat template";
  } catch (const Error& error) {
    model.language = std::make_shared<const Language>(source.folder, false, source.generation);
    model.chat_problem = error.what();
  }
}

uint64_t kind_of(const ck_model& model) try {
  if (model.encoder) return model.encoder->gives_scores() ? CK_KIND_CLASSIFIER : CK_KIND_EMBEDDER;
  vocab_of(model.engine->graph());
  return CK_KIND_GENERATOR;
} catch (const Error&) {
  return CK_KIND_GRAPH;
}

bool can_tokenize(const ck_model& model) try {
  tokenizer_of(model);
  return true;
} catch (const Error&) {
  return false;
}

void fill_info(ck_model& model) {
  const Language& language = *model.language;
  const GenerationConfig& config = language.config();
  const Graph& graph = model.engine->graph();
  model.stop_tokens = language.stop_ids();
  const size_t plain_stops = model.stop_tokens.size();
  for (const TokenId id : language.turn_end_ids()) model.stop_tokens.push_back(id);
  const SamplingOptions sampling = sampling_of(config);
  model.sampling = {.struct_size = sizeof model.sampling,
                    .temperature = sampling.temperature,
                    // To transformers, a top_p of 0 is not "off": it keeps one token.
                    .top_k = sampling.top_p == 0 ? 1 : sampling.top_k,
                    .top_p = sampling.top_p,
                    .min_p = sampling.min_p,
                    .repetition_penalty = sampling.penalty_last_n == 0 ? 1 : sampling.repetition_penalty,
                    .top_h = sampling.top_h,
                    .typical_p = sampling.typical_p,
                    .epsilon_cutoff = sampling.epsilon_cutoff,
                    .eta_cutoff = sampling.eta_cutoff,
                    .penalty_last_n = std::max<int64_t>(sampling.penalty_last_n, 0)};
  for (const std::string& text : config.stop_strings) model.stop_strings.push_back(text.c_str());
  config.warn_of_unapplied();
  model.info = {.struct_size = sizeof model.info,
                .context_window = graph.dimensions.contains(names::context) ? context_for(graph, 0) : 0,
                .stop_tokens = model.stop_tokens.data(),
                .stop_token_count = model.stop_tokens.size(),
                .sampling = &model.sampling,
                .stop_strings = model.stop_strings.data(),
                .stop_string_count = model.stop_strings.size(),
                .max_new_tokens = config.max_new_tokens.value_or(0),
                .max_length = config.max_new_tokens ? 0 : config.max_length.value_or(0),
                .plain_stop_token_count = plain_stops,
                .kind = kind_of(model),
                .encoder = model.encoder ? model.description.add(*model.encoder) : nullptr};
  if (can_tokenize(model)) model.info.flags |= CK_MODEL_HAS_TOKENIZER;
  if (language.chats()) model.info.flags |= CK_MODEL_HAS_CHAT_TEMPLATE;
}

/// An engine that may borrow the weights of another, which it keeps alive.
struct Borrower {
  Borrower(const ck_graph& graph, BackendSet backends)
      : engine(graph.model.graph, std::make_shared<GivenWeights>(graph.given, graph.model.weights),
               is_encoder(graph.model.graph) ? for_encoders(std::move(backends)) : std::move(backends)) {}

  std::shared_ptr<Engine> lender;
  Engine engine;
};

/// `base` may be null.
ck_model* new_model(const ck_graph& graph, BackendSet backends, const ck_model* base) {
  const auto parts = std::make_shared<Borrower>(graph, std::move(backends));
  auto made = std::make_unique<ck_model>();
  made->engine = {parts, &parts->engine};
  made->origin = graph.origin;
  if (base != nullptr && !graph.origin.empty() && graph.origin == base->origin) {
    parts->lender = base->engine;
    parts->engine.share_weights_of(*base->engine);
  }
  load_language(*made, graph.model);
  fill_info(*made);
  return made.release();
}

/// A generator's decode step for its prefill, and the reverse. None if the graph or the backends rule it out.
std::optional<Plan> plan_other_step(const ck_model& model, Mode mode, int64_t context, int threads) try {
  if (model.info.kind != CK_KIND_GENERATOR || mode == Mode::backward) return std::nullopt;
  const Mode other = mode == Mode::decode ? Mode::prefill : Mode::decode;
  return model.engine->plan({usual_step(model.engine->graph(), other, 0, context), threads});
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const Tokenizer> tokenizer_of(const ck_model& model) {
  if (model.encoder) return {model.encoder, &model.encoder->tokenizer()};
  if (model.language->tokenizer() == nullptr) fail("{}", model.language->tokenizer_problem());
  return {model.language, model.language->tokenizer()};
}

int64_t read_context(const Graph& graph, int64_t context) {
  return usual_context(graph, in_range(context, 0, INT32_MAX, "context"));
}

int read_threads(int64_t threads) {
  return thread_count(static_cast<int>(in_range(threads, 0, max_threads, "threads")));
}

std::optional<int64_t> read_snapshot_bytes(int64_t bytes) {
  if (in_range(bytes, CK_NO_SNAPSHOTS, INT64_MAX, "snapshot_bytes") == 0) return std::nullopt;
  return std::max<int64_t>(bytes, 0);
}

}  // namespace ck::api

ck_status ck_registry_new(const ck_registry_options* options, ck_registry** registry) {
  return guard([&] {
    clear_results(registry);
    const ck_registry_options given = read_options(options, "options");
    check_flags(given.flags, CK_REGISTRY_STRICT | CK_REGISTRY_REPRODUCIBLE);
    BackendSet backends = select_backends(given.backend == nullptr ? "auto" : given.backend,
                                          (given.flags & CK_REGISTRY_STRICT) != 0);
    backends.only_batch_invariant = (given.flags & CK_REGISTRY_REPRODUCIBLE) != 0;
    *registry = new ck_registry{std::move(backends)};
  });
}

ck_status ck_registry_describe(const ck_registry* registry, const ck_registry_info** info) {
  return guard([&] {
    clear_results(info);
    *info = required(registry, "registry").info;
  });
}

void ck_registry_free(ck_registry* registry) { delete registry; }

ck_status ck_model_new(const ck_graph* graph, const ck_registry* registry, ck_model** model) {
  return guard([&] {
    clear_results(model);
    const ck_graph& given = required(graph, "graph");
    *model = new_model(given, registry == nullptr ? select_backends() : registry->backends, nullptr);
  });
}

ck_status ck_model_new_variant(const ck_graph* graph, const ck_model* base, ck_model** model) {
  return guard([&] {
    clear_results(model);
    *model = new_model(required(graph, "graph"), required(base, "base").engine->backends(), base);
  });
}

ck_status ck_model_describe(const ck_model* model, const ck_model_info** info) {
  return guard([&] {
    clear_results(info);
    *info = &required(model, "model").info;
  });
}

void ck_model_free(ck_model* model) { delete model; }

ck_status ck_plan_new(const ck_model* model, const ck_plan_options* options, ck_plan** plan) {
  return guard([&] {
    clear_results(plan);
    const Engine& engine = *required(model, "model").engine;
    const Graph& graph = engine.graph();
    const ck_plan_options given = read_options(options, "options");
    const Mode mode = read_mode(given.mode).value_or(graph.mode.value_or(Mode::prefill));
    const int64_t tokens = in_range(given.tokens, 0, mode == Mode::decode ? 1 : INT32_MAX, "tokens");
    const int threads = read_threads(given.threads);
    const int64_t context = read_context(graph, given.context);
    std::vector<Plan> steps;
    steps.reserve(2);
    steps.push_back(engine.plan({usual_step(graph, mode, tokens, context), threads}));
    // Copies of weights show only in both steps together. The other's nodes are neither listed nor counted.
    if (std::optional<Plan> other = plan_other_step(*model, mode, context, threads))
      steps.push_back(*std::move(other));
    Overview overview = overview_of(steps, engine.backends());
    overview.backend.clear();
    *plan = new ck_plan{model->engine, std::move(steps.front()), threads, std::move(overview)};
  });
}

ck_status ck_plan_describe(const ck_plan* plan, const ck_plan_info** info) {
  return guard([&] {
    clear_results(info);
    *info = required(plan, "plan").info;
  });
}

ck_status ck_plan_save(const ck_plan* plan, const char* path) {
  return guard([&] {
    const Plan& planned = required(plan, "plan").plan;
    check_extension(required_text(path, "path"), extension::graph);
    write_graph(planned.graph, path, &planned.memory);
  });
}

void ck_plan_free(ck_plan* plan) { delete plan; }
