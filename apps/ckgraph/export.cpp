#include <atomic>
#include <csignal>
#include <map>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "common/compute_options.hpp"
#include "common/overwriting.hpp"
#include "comparison.hpp"
#include "convert/gguf_export.hpp"
#include "graph.hpp"
#include "support/interruption.hpp"
#include "support/printable_json.hpp"

namespace ck::cli {
namespace {

/// While it lives, a signal that would end the process ends the work instead, so that no part of a file is
/// left. The same signal again ends the process.
class StopSignals {
 public:
  StopSignals() {
    struct sigaction action{};
    action.sa_handler = [](int number) { received = number; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    for (auto& [number, before] : handlers_) {
      sigaction(number, nullptr, &before);
      if (before.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
    }
    exchange_interruption_check([] { return received != 0; });
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    exchange_interruption_check(nullptr);
    for (const auto& [number, before] : handlers_) sigaction(number, &before, nullptr);
  }

  static int exit_code() { return 128 + received; }

 private:
  static inline std::atomic<int> received = 0;
  std::map<int, struct sigaction> handlers_{{SIGINT, {}}, {SIGTERM, {}}, {SIGHUP, {}}};
};

std::string summary_line(const fs::path& file, const ExportSummary& summary) {
  std::vector<std::string> types;
  types.reserve(summary.tensors.size());
  for (const auto& [dtype, count] : summary.tensors)
    types.push_back(fmt::format("{} {}", count, name_of(dtype)));
  return fmt::format("{}: {}, {}, {:.2f} bits for each weight; tensors: {}\n", file.string(),
                     summary.architecture, format_bytes(summary.bytes),
                     8 * static_cast<double>(summary.bytes) / static_cast<double>(summary.parameters),
                     fmt::join(types, ", "));
}

boost::json::object summary_json(const fs::path& file, const ExportSummary& summary) {
  boost::json::object types;
  for (const auto& [dtype, count] : summary.tensors) types[name_of(dtype)] = count;
  return {{"file", file.string()},
          {"architecture", summary.architecture},
          {"bytes", summary.bytes},
          {"parameters", summary.parameters},
          {"tensors", types}};
}

std::string divergence_line(const Divergence& found) {
  return fmt::format(
      "KL divergence {:.6f} ± {:.6f} over {} tokens; same top token {:.1f}%; perplexity {:.4f}, was {:.4f}\n",
      found.mean, found.standard_error, found.perplexity.scored_tokens, 100 * found.same_top,
      found.perplexity.value, found.original_perplexity);
}

void add_divergence(const Divergence& found, boost::json::object& json) {
  json.insert({{"kl_divergence", found.mean},
               {"kl_standard_error", found.standard_error},
               {"same_top_token", found.same_top},
               {"perplexity", found.perplexity.value},
               {"original_perplexity", found.original_perplexity},
               {"scored_tokens", found.perplexity.scored_tokens}});
}

}  // namespace

int graph_export(const Arguments& arguments) {
  CommandLine line("ckgraph export MODEL [--dtype D] -o FILE.gguf",
                   "Writes a model as one GGUF file, with its adapter merged and its tokenizer inside.");
  ExportOptions options;
  fs::path text;
  std::optional<int64_t> context;
  ModelArguments model;
  ComputeOptions compute;
  line.text("output,o", "FILE", options.file, "The GGUF file to write");
  line.text("kl-text", "FILE", text, "Then report the file's KL divergence from the model on this text");
  line.integer("context", context, 3, max_count, "Tokens in each window of that text. Default: 512");
  model.add_to(line,
               "Of the weights: q4_k_m, q5_k_m, q6_k, q8_0, q4_0, bf16, f16 or f32. Default: as stored");
  compute.add_kernel_options_to(line);
  if (!line.parse(arguments)) return success;
  if (options.file.empty()) throw UsageError("-o FILE.gguf is needed");
  if (context && text.empty()) throw UsageError("--context is for --kl-text");
  if (!text.empty() && fs::exists(options.file) && !fs::is_regular_file(options.file))
    throw UsageError("--kl-text reads the output again, so that must be a regular file");
  options.dtype = std::exchange(model.options.dtype, std::nullopt);
  options.threads = compute.threads;

  const ExportSource source = ExportSource::of(model.open(), model.name, model.options);
  check_output(options.file, ".gguf", places_of(model.name, source.model.folder, source.model.graph), {text});
  std::optional<Comparison> comparison;
  if (!text.empty()) comparison.emplace(source.model, text, context, compute);
  ExportSummary summary;
  try {
    const StopSignals signals;
    summary = about(model.name, [&] { return export_gguf(source, options); });
  } catch (const Interrupted&) {
    report(fmt::format("ckgraph: interrupted; {} was not written\n", options.file.string()));
    return StopSignals::exit_code();
  }
  if (!compute.json) print(summary_line(options.file, summary));
  boost::json::object json = summary_json(options.file, summary);
  if (comparison) {
    const Divergence found = about(fmt::format("{} is written, but was not compared", options.file.string()),
                                   [&] { return comparison->measure(options.file); });
    if (!compute.json) print(divergence_line(found));
    add_divergence(found, json);
  }
  if (compute.json) print(printable_json(json));
  return success;
}

}  // namespace ck::cli
