#include <boost/json/value.hpp>

#include "bench.hpp"
#include "common/compute_options.hpp"
#include "host/cpu.hpp"
#include "streams.hpp"
#include "support/json_format.hpp"
#include "support/progress.hpp"

namespace ck::cli {
namespace {

struct Settings {
  int64_t prompt = 512;
  int64_t generate = 128;
  int64_t depth = 0;
  int64_t parallel = 1;
  int64_t repeat = 5;
  bool limits = false;
  bool profile = false;
};

/// Prefill or decode: its work, and what each repeat measured.
struct Trial {
  const char* name;
  int64_t tokens;
  std::function<void()> run;
  /// Its rate counts bytes, and not operations.
  bool counts_bytes;
  Work work;
  std::vector<double> seconds;
  std::vector<Roof> roofs;

  double tokens_per_second() const { return static_cast<double>(tokens) / median(seconds); }
  double rate() const { return (counts_bytes ? work.bytes : work.total_flops()) / median(seconds) / 1e9; }
  ShareOfLimit share() const { return {work, median(seconds), roofs}; }
};

// The first run loads and warms everything, and counts the work that the plans really do.
void warm_up(Trial& trial, Streams& streams) {
  streams.return_to_depth();
  Profile profile;
  streams.session().profile_into(&profile);
  trial.run();
  streams.session().profile_into(nullptr);
  trial.work = profile.work();
}

void measure(std::vector<Trial>& trials, Streams& streams, const Settings& settings, Profile* profile) {
  std::optional<Limits> limits;
  if (settings.limits) limits.emplace(streams.session().threads());
  Progress progress("Timing", settings.repeat, Progress::Unit::items);
  for (int64_t repeat = 0; repeat < settings.repeat; ++repeat) {
    for (Trial& trial : trials) {
      if (limits) trial.roofs.push_back(limits->roof());
      streams.return_to_depth();
      streams.session().profile_into(profile);
      trial.seconds.push_back(seconds_for(trial.run));
      streams.session().profile_into(nullptr);
    }
    progress.update(repeat + 1);
  }
}

std::string as_text(const Trial& trial) {
  const auto [fastest, slowest] = std::ranges::minmax(trial.seconds);
  const auto tokens = static_cast<double>(trial.tokens);
  return fmt::format("{:<8}{:>5} tokens {:9.1f} tok/s ({:.1f} to {:.1f}), {:.1f} {}{}\n", trial.name,
                     trial.tokens, trial.tokens_per_second(), tokens / slowest, tokens / fastest,
                     trial.rate(), trial.counts_bytes ? "GB/s" : "GFLOP/s", trial.share().text());
}

void add_to_json(boost::json::object& result, const Trial& trial) {
  const std::string name = trial.name;
  result[name + "_tokens"] = trial.tokens;
  result[name + "_tok_s"] = trial.tokens_per_second();
  result[name + (trial.counts_bytes ? "_gb_s" : "_gflops")] = trial.rate();
  trial.share().add_to(result, name);
}

void run(ModelArguments model, const ComputeOptions& compute, const Settings& settings) {
  model.options.task = Task::generate;
  const LoadedModel loaded = load(model, compute);
  const int64_t context = settings.depth + std::max(settings.prompt, settings.generate);
  Streams streams(*loaded.engine, compute.threads, settings.parallel, context, settings.depth);
  const auto prefill = [&] { streams.set_length(settings.depth + settings.prompt); };
  const auto decode = [&] { streams.decode_to(settings.depth + settings.generate); };
  std::vector<Trial> trials{{"prefill", settings.parallel * settings.prompt, prefill, false},
                            {"decode", settings.parallel * settings.generate, decode, true}};
  std::erase_if(trials, [](const Trial& trial) { return trial.tokens == 0; });
  for (Trial& trial : trials) warm_up(trial, streams);
  const int64_t memory = peak_memory();

  Profile profile;
  measure(trials, streams, settings, settings.profile ? &profile : nullptr);
  if (settings.profile) report(profile.table());

  const int threads = streams.session().threads();
  if (compute.json) {
    boost::json::object result{{"cpu", cpu_name()},
                               {"threads", threads},
                               {"parallel", settings.parallel},
                               {"peak_memory_bytes", memory}};
    for (const Trial& trial : trials) add_to_json(result, trial);
    return print(format_json(result));
  }
  print(fmt::format("{}, {} threads, peak memory {}\n", cpu_name(), threads, format_bytes(memory)));
  for (const Trial& trial : trials) print(as_text(trial));
}

}  // namespace

int bench_model(const Arguments& arguments) {
  CommandLine line("ckbench model MODEL",
                   "Times prefill and decode, each on its own, and prints the medians.");
  Settings settings;
  ModelArguments model;
  ComputeOptions compute;
  line.integer("prompt", settings.prompt, 0, max_count, "Tokens to prefill. Default: 512");
  line.integer("generate", settings.generate, 0, max_count, "Tokens to decode. Default: 128");
  line.integer("depth", settings.depth, 0, max_count, "Tokens in the KV cache before each. Default: 0");
  line.integer("parallel", settings.parallel, 1, TextBatchOptions().chunk,
               "Sequences that decode together; speeds are their sum. Default: 1");
  line.integer("repeat", settings.repeat, 1, max_count, "Default: 5");
  line.flag("limits", settings.limits, "Measure the machine's limits between repeats (takes 1 GiB more)");
  line.flag("profile", settings.profile, "Report time, GFLOP/s and GB/s for each op");
  model.add_to(line);
  compute.add_to(line);
  if (!line.parse(arguments)) return success;
  if (settings.prompt + settings.generate == 0) throw UsageError("--prompt and --generate are both 0");
  run(model, compute, settings);
  return success;
}

}  // namespace ck::cli
