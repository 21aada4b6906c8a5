#include <boost/json/value.hpp>

#include "bench.hpp"
#include "common/compute_options.hpp"
#include "host/cpu.hpp"
#include "runtime/profile.hpp"
#include "support/arithmetic.hpp"
#include "support/json_format.hpp"
#include "support/progress.hpp"
#include "train/start/lora.hpp"
#include "train/step/trainer.hpp"

namespace ck::cli {
namespace {

struct TrainSettings {
  int64_t batch = 4;
  int64_t length = 256;
  int64_t repeat = 3;
  std::optional<int64_t> lora_rank;
  bool recompute = false;
  bool limits = false;
  bool profile = false;
};

struct StepTiming {
  std::vector<double> seconds;
  std::vector<Roof> roofs;
  Work work;
  int64_t memory = 0;
};

Batch random_batch(const TrainSettings& settings, int64_t vocab) {
  const std::vector<int32_t> ids = random_tokens(settings.batch * settings.length + 1, vocab);
  Batch batch{.tokens = {ids.begin(), ids.end() - 1}, .labels = {ids.begin() + 1, ids.end()}};
  for (size_t t = 0; t < batch.tokens.size(); ++t)
    batch.positions.push_back(static_cast<int32_t>(t % settings.length));
  return batch;
}

StepTiming measure(Trainer& trainer, const Batch& batch, const TrainSettings& settings) {
  int64_t updates = 0;
  const auto step = [&] {
    trainer.accumulate(batch, 1 / static_cast<double>(batch.tokens.size()));
    trainer.update(updates++, 1e-5, std::min(1.0, 1 / trainer.gradient_norm()));
  };
  Progress progress("Timing", settings.repeat + 1, Progress::Unit::items);
  StepTiming timing;
  // The first step touches all the memory, and counts the work.
  Profile profile;
  trainer.profile_into(&profile);
  step();
  timing.work = profile.work();
  timing.memory = peak_memory();
  profile = {};

  std::optional<Limits> limits;
  if (settings.limits) limits.emplace(trainer.threads());
  while (updates <= settings.repeat) {
    progress.update(updates);
    if (limits) timing.roofs.push_back(limits->peaks());
    timing.seconds.push_back(seconds_for(step));
  }
  trainer.profile_into(nullptr);
  if (settings.profile) report(profile.table());
  return timing;
}

void time_training(ModelArguments arguments, const ComputeOptions& compute, const TrainSettings& settings) {
  BackendSet backends = select_backends(compute.backend, compute.strict);
  arguments.options.task = Task::generate;
  Model model = arguments.open();
  if (!model.weights) fail("{}: it has no checkpoint; give --random-weights SEED", arguments.name);
  if (!model.graph.dimensions.contains("vocab")) fail("{}: it is not a decoder", arguments.name);
  TrainerOptions options{
      checked_multiply(settings.batch, settings.length), compute.threads, {.recompute = settings.recompute}};
  if (settings.lora_rank) {
    const Lora lora = add_adapters(model.graph, {.rank = *settings.lora_rank});
    options.backward.trained = lora.trained();
    model.weights = with_new_adapters(model.weights, lora, 0);
    model.graph = lora.graph;
  }
  Trainer trainer(model.graph, *model.weights, std::move(backends), options);
  const StepTiming timing =
      measure(trainer, random_batch(settings, model.graph.dimensions.at("vocab")), settings);

  const auto tokens = static_cast<double>(options.tokens);
  const double seconds = median(timing.seconds);
  const double rate = timing.work.total_flops() / seconds / 1e9;
  const ShareOfLimit share(timing.work, seconds, timing.roofs);
  if (compute.json) {
    boost::json::object result{{"cpu", cpu_name()},
                               {"threads", trainer.threads()},
                               {"peak_memory_bytes", timing.memory},
                               {"train_tokens", options.tokens},
                               {"train_tok_s", tokens / seconds},
                               {"train_gflops", rate}};
    share.add_to(result, "train");
    return print(format_json(result));
  }
  const auto [fastest, slowest] = std::ranges::minmax(timing.seconds);
  print(fmt::format("{}, {} threads, peak memory {}\n", cpu_name(), trainer.threads(),
                    format_bytes(timing.memory)));
  print(fmt::format("train {} x {} tokens {:.1f} tok/s ({:.1f} to {:.1f}), {:.1f} GFLOP/s{}\n",
                    settings.batch, settings.length, tokens / seconds, tokens / slowest, tokens / fastest,
                    rate, share.text()));
}

}  // namespace

int bench_train(const Arguments& arguments) {
  CommandLine line("ckbench train MODEL",
                   "Times whole training steps on random tokens: forward, backward, clipping and AdamW.");
  TrainSettings settings;
  ModelArguments model;
  ComputeOptions compute;
  line.integer("batch", settings.batch, 1, max_count, "Sequences in a step. Default: 4");
  line.integer("seq-len", settings.length, 1, max_count, "Tokens in a sequence. Default: 256");
  line.integer("repeat", settings.repeat, 1, max_count, "Default: 3");
  line.integer("lora", settings.lora_rank, 1, max_lora_rank, "Train adapters of this rank, over any dtype");
  line.flag("recompute", settings.recompute, "Compute each layer again in the backward pass");
  line.flag("limits", settings.limits, "Measure the machine's peaks between repeats");
  line.flag("profile", settings.profile, "Report time, GFLOP/s and GB/s for each op");
  model.add_to(line);
  compute.add_kernel_options_to(line);
  if (!line.parse(arguments)) return success;
  time_training(model, compute, settings);
  return success;
}

}  // namespace ck::cli
