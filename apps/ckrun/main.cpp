#include <fmt/format.h>

#include "common/overwriting.hpp"
#include "embed.hpp"
#include "grammar/grammar.hpp"
#include "language/language.hpp"
#include "mpi/launch.hpp"
#include "requests.hpp"
#include "run.hpp"
#include "runtime/text_model.hpp"
#include "support/notices.hpp"
#include "tensors.hpp"

namespace ck::cli {
namespace {

int explain_only(Engine& engine, const TextOptions& text, int threads, Reporter& reporter) {
  if (engine.graph().dimensions.contains(names::context)) {
    Sequence sequence(engine, {threads, text.context_for(engine.graph(), 0)});
    reporter.explain(sequence, sequence.context(), false);
  } else {
    const Session session(engine, threads);
    reporter.explain(session, session.lowering_for({}), false);
  }
  reporter.finish();
  return success;
}

void require_text_model(const std::string& name, const Graph& graph) {
  std::vector<std::string_view> inputs;
  bool takes_text = graph.dimensions.contains(names::context);
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role != Role::input) continue;
    inputs.emplace_back(buffer.name);
    takes_text &= comes_from_text(buffer.name);
  }
  if (takes_text) return;
  throw UsageError(
      fmt::format("{} is not a text model; give --outputs FILE, and --inputs FILE with its inputs: {}", name,
                  fmt::join(inputs, ", ")));
}

/// As it is stored, whatever the options say of the other model's weights and cache.
std::optional<LoadedModel> load_original(const std::string& name, ComputeOptions compute) {
  if (name.empty()) return std::nullopt;
  compute.kv_dtype.reset();
  LoadedModel original = load({name, {.task = Task::generate}}, compute);
  require_text_model(name, original.engine->graph());
  return original;
}

void check_tokenizer(const fs::path& place) {
  try {
    tokenizer_at(place);
  } catch (const Error& error) {
    fail(Remedy::give_token_ids, "{}", error.what());
  }
}

// It is compiled once here, so that its faults show before the model is loaded.
Json load_schema(const std::string& file) {
  const Json schema = Json::load(file);
  grammar::Builder().json(schema);
  return schema;
}

void check_tasks(const TextOptions& text, const TensorFiles& files, const std::string& perplexity) {
  if (!files.inputs.empty() && files.outputs.empty()) throw UsageError("--inputs needs --outputs");
  if (!text.logits_file.empty() && (!files.outputs.empty() || !perplexity.empty())) {
    throw UsageError("--logits goes with a prompt, not with --outputs or --perplexity");
  }
  if (!text.schema_file.empty() && (!files.outputs.empty() || !perplexity.empty()))
    throw UsageError("--schema goes with a prompt, not with --outputs or --perplexity");
  if (!files.outputs.empty() && (!text.requests_file.empty() || !perplexity.empty()))
    throw UsageError("--outputs goes with one prompt, not with --requests or --perplexity");
  const std::array tasks{text.prompt.has_value(), !text.tokens.empty(), !text.messages_file.empty(),
                         !text.requests_file.empty(), !perplexity.empty()};
  if (std::ranges::count(tasks, true) > 1) {
    throw UsageError("--prompt, --tokens, --messages, --requests and --perplexity exclude each other");
  }
  text.check();
}

int run(const Arguments& arguments, std::unique_ptr<Ranks>& ranks) {
  CommandLine line("ckrun MODEL [options]",
                   "Runs a model. MODEL is a graph.json, a Hugging Face folder, a GGUF file or hf:ORG/NAME.");
  bool explain = false;
  bool profile = false;
  bool list = false;
  std::string perplexity;
  std::string original;
  TextOptions text;
  EmbedOptions embed;
  TensorFiles files;
  ModelArguments model;
  ComputeOptions compute;
  line.flag("explain", explain, "Show each node's kernel, and why the others were not used");
  line.flag("profile", profile, "Report time, GFLOP/s and GB/s for each op");
  line.flag("list-backends", list, "Show the cores and backends found, and why any was turned down");
  line.text("perplexity", "FILE", perplexity, "Score this text in windows of --context tokens (default 512)");
  line.text("original", "MODEL", original, "With --perplexity: give the KL divergence from this model too");
  text.add_to(line);
  embed.add_to(line);
  line.section("Any graph");
  line.text("inputs", "FILE", files.inputs, "Read the graph's inputs from this safetensors file");
  line.text("outputs", "FILE", files.outputs,
            "Run one step on those inputs or on the prompt, and write the outputs here");
  model.add_to(line);
  compute.add_to(line);
  if (!line.parse(arguments)) return success;

  if (list) {
    list_backends(compute.json, compute.threads);
    return success;
  }
  if (!original.empty() && perplexity.empty()) throw UsageError("--original needs --perplexity");
  embed.check();
  if (!embed.file.empty()) {
    if (text.has_prompt() || !text.logits_file.empty() || !perplexity.empty() || !files.inputs.empty())
      throw UsageError("--embed takes its texts from its file; --prefix puts a prompt before each");
    return run_embed({embed, files.outputs, explain, profile}, model, compute);
  }
  check_tasks(text, files, perplexity);
  if (!text.schema_file.empty()) text.settings.schema = load_schema(text.schema_file);
  if (!text.requests_file.empty()) ranks = join_ranks();
  if (ranks && !ranks->leads()) set_notice_handlers({});
  const int64_t request_count = ranks ? count_requests(text.requests_file) : 0;
  const bool only_explains = explain && !text.has_prompt() && text.logits_file.empty() && perplexity.empty();
  if (text.tokens.empty() && (files.outputs.empty() || text.has_prompt()) && !ranks && !only_explains)
    model.options.check_tokenizer = check_tokenizer;
  if (files.outputs.empty() && !only_explains) model.options.task = Task::generate;
  const LoadedModel loaded = load(model, compute, /*as_written=*/!files.outputs.empty());
  check_output(files.outputs.empty() ? text.logits_file : files.outputs, extension::tensors,
               places_of(model.name, loaded.folder, loaded.engine->graph()),
               {files.inputs, text.messages_file, text.schema_file});
  Reporter reporter(compute, loaded.engine->graph(), explain, profile);
  if (!files.outputs.empty()) return run_tensors(loaded, files, text, compute.threads, reporter);
  if (only_explains) return explain_only(*loaded.engine, text, compute.threads, reporter);
  require_text_model(model.name, loaded.engine->graph());
  if (!perplexity.empty()) {
    const std::optional<LoadedModel> compared = load_original(original, compute);
    return run_perplexity(loaded, compared ? &*compared : nullptr, perplexity, text.context, compute.threads,
                          reporter);
  }
  const std::optional<LoadedModel> draft = text.load_draft(model, compute);
  const TextModels models(loaded, draft ? &*draft : nullptr, text, compute.threads);
  if (!ranks) return run_text(models, text, reporter);
  const int code = run_requests(models, text, request_count, *ranks, reporter);
  std::exchange(ranks, nullptr)->leave();
  return code;
}

}  // namespace
}  // namespace ck::cli

int main(int argc, char** argv) {
  std::unique_ptr<ck::Ranks> ranks;
  const int code = ck::cli::run_main("ckrun", argc, argv, [&](const ck::cli::Arguments& arguments) {
    try {
      return ck::cli::run(arguments, ranks);
    } catch (const ck::WrongTask& error) {
      throw ck::cli::UsageError(
          fmt::format("{}; an encoder takes --embed FILE, with a text on each line", error.what()));
    }
  });
  if (ranks) ranks->abort(code);
  return code;
}
