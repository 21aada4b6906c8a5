#include "train/run/learner.hpp"

#include <array>

#include <fmt/format.h>

#include "autodiff/backward.hpp"
#include "host/available_memory.hpp"
#include "ops/column_weights.hpp"
#include "plan/backend_ops.hpp"
#include "support/arithmetic.hpp"
#include "support/split_mix.hpp"
#include "train/start/dropout.hpp"
#include "train/start/earlier_adapter.hpp"
#include "train/step/parameter_store.hpp"
#include "train/step/product_speed.hpp"

namespace ck {
namespace {

constexpr int64_t default_window_tokens = 512;
/// An estimate looks at this many steps.
constexpr int64_t trial_steps = 64;
/// The system and other programs need the rest of the memory.
constexpr double comfortable_share = 0.8;
constexpr int64_t max_steps = std::numeric_limits<int32_t>::max();

/// Also refuses a model that lacks a gradient rule, before its data and its weights are read.
std::optional<Lora> trainable_adapters(const BaseModel& base, const TrainingSettings& settings,
                                       const BackendSet& backends) {
  std::optional<Lora> lora;
  BackwardOptions backward;
  if (settings.lora) {
    LoraOptions options = *settings.lora;
    options.is_wrapped = base.is_wrapped;
    lora = base.adapter.empty() ? add_adapters(base.model.graph, std::move(options))
                                : continue_adapter(base.model, base.adapter);
    if (settings.lora->dropout) lora->options.dropout = settings.lora->dropout;
    backward.trained = lora->trained();
  }
  about("this model cannot be trained",
        [&] { derive_backward(lora ? lora->graph : base.model.graph, backward, ops_of(backends)); });
  return lora;
}

std::vector<DropoutSite> dropout_for(const BaseModel& base, const std::optional<Lora>& lora,
                                     const TrainingSettings& settings) {
  std::vector<Dropout> rates = base.dropouts;
  std::vector<std::string> applied;
  for (Dropout& dropout : rates) {
    dropout.rate = settings.dropout.value_or(dropout.rate);
    if (dropout.rate > 0) applied.push_back(fmt::format("{} {}", dropout.key, dropout.rate));
  }
  if (lora && lora->options.dropout > 0)
    applied.push_back(fmt::format("lora_dropout {}", lora->options.dropout.value_or(0)));
  std::vector<DropoutSite> sites =
      dropout_sites(lora ? lora->graph : base.model.graph, rates, lora ? &*lora : nullptr);
  if (!sites.empty()) notify(fmt::format("Dropout is applied: {}.", fmt::join(applied, ", ")));
  return sites;
}

EncoderOptions encoding_for(const Model& model, const Graph& graph, const TrainingSettings& settings,
                            std::time_t now) {
  const Buffer* logits = BufferIndex(graph).find(names::logits);
  const auto context = graph.dimensions.find(names::context);
  if (logits == nullptr || logits->shape.empty() || context == graph.dimensions.end()) {
    fail("only a decoder can be trained: the graph needs logits and a dimension 'context'");
  }
  const int64_t window = context->second;
  if (settings.seq_len > window)
    fail(Remedy::shorten_sequences, "the sequence length of {} is more than the model's window of {}",
         *settings.seq_len, window);
  if (window < 2) fail("a model with a window of one token cannot be trained");
  return {.folder = settings.tokenizer.empty() ? model.folder : settings.tokenizer,
          .stop_ids = load_generation_config(model.generation_folder()).stop_ids,
          .vocab = graph.shape_of(*logits).back(),
          .record_tokens = settings.seq_len.value_or(window),
          .window_tokens = settings.seq_len.value_or(std::min(window, default_window_tokens)),
          .truncate = settings.truncate,
          .now = now,
          .columns = settings.columns};
}

Schedule schedule_for(const TrainingSettings& settings, int64_t steps_per_epoch, bool from_scratch) {
  const int64_t steps = settings.steps.value_or(checked_multiply(settings.epochs, steps_per_epoch));
  if (steps > max_steps) fail("{} steps are more than the limit of {}", steps, max_steps);
  const double usual_rate = from_scratch ? 6e-4 : settings.lora ? 3e-4 : 5e-5;
  const Schedule schedule{steps, settings.warmup.value_or(Schedule::usual_warmup(steps)),
                          settings.learning_rate.value_or(usual_rate), settings.min_learning_rate};
  if (schedule.floor > schedule.peak)
    fail(Remedy::lower_final_rate, "the final rate of {} is above the peak of {}", schedule.floor,
         schedule.peak);
  if (schedule.warmup >= steps) {
    warn("the warm-up of {} steps takes the whole run, so the rate never reaches its peak", schedule.warmup);
  }
  return schedule;
}

int64_t count_labelled(std::span<const Sample> samples) {
  int64_t count = 0;
  for (const Sample& sample : samples) count += sample.labelled();
  return count;
}

}  // namespace

Learner::Learner(BaseModel base, TrainingSettings settings, Resources resources, Ranks& ranks,
                 std::time_t now)
    : base_(std::move(base)),
      settings_(std::move(settings)),
      resources_(std::move(resources)),
      ranks_(ranks),
      lora_(trainable_adapters(base_, settings_, resources_.backends)),
      dropout_(dropout_for(base_, lora_, settings_)),
      feed_(settings_, encoding_for(base_.model, trained_graph(), settings_, now), ranks.count(),
            resources_.threads),
      schedule_(schedule_for(settings_, feed_.steps_per_epoch(), base_.from_scratch)),
      lengths_(feed_.longest(), settings_.batch) {}

// The names are keys of the checkpoint, and never change. Each comes before those whose default or digest
// depends on it, so that the cause is named first.
Identity Learner::identity() const {
  Identity identity;
  const auto add = [&](const std::string& name, const auto& value) {
    identity.emplace_back(name, fmt::format("{}", value));
  };
  const auto add_setting = [&](const char* name, const auto& value) { add(setting_key(name), value); };
  add("model", base_.digest() + (lora_ && lora_->earlier ? digest_of(*lora_->earlier) : ""));
  add("ranks", ranks_.count());
  add_setting("dtype", name_of(base_.precision()));
  add_setting("lora", lora_ ? lora_->options.rank : 0);
  if (lora_) {
    add_setting("lora-alpha", lora_->options.alpha);
    add_setting("lora-targets", fmt::format("{}", fmt::join(lora_->options.target_modules, ",")));
    add_setting("lora-dropout", lora_->options.dropout.value_or(0));
  }
  add_setting("dropout", settings_.dropout ? fmt::format("{}", *settings_.dropout) : "");
  add_setting("seed", settings_.seed);
  add_setting("no-shuffle", !settings_.shuffle);
  add_setting("batch", settings_.batch);
  add_setting("accumulate", settings_.accumulate);
  add_setting("seq-len", settings_.seq_len ? std::to_string(*settings_.seq_len) : "");
  add("data", feed_.data().digest());
  add("validation data", feed_.validation_file() ? feed_.validation_file()->digest() : "");
  add_setting("validation-share", settings_.validation_share);
  add_setting("steps", schedule_.steps);
  add_setting("validate-every", validation_interval());
  add_setting("warmup", schedule_.warmup);
  add_setting("lr", schedule_.peak);
  add_setting("min-lr", schedule_.floor);
  add_setting("beta1", settings_.adamw.beta1);
  add_setting("beta2", settings_.adamw.beta2);
  add_setting("eps", settings_.adamw.eps);
  add_setting("weight-decay", settings_.adamw.weight_decay);
  add_setting("clip", settings_.clip);
  return identity;
}

bool Learner::validates_after(int64_t steps) const {
  return feed_.validation_examples() > 0 && (steps % validation_interval() == 0 || steps == schedule_.steps);
}

int64_t Learner::validation_interval() const {
  return settings_.validate_every.value_or(std::max<int64_t>(10, ceil_div(schedule_.steps, 10)));
}

StepPlanner Learner::planner_for(const BackwardOptions& options) const {
  StepPlanner planner(trained_graph(), options, resources_.backends, resources_.threads);
  planner.leave_tables_in_files(lora_ && lora_->earlier ? *lora_->earlier->weights : *base_.model.weights);
  return planner;
}

int64_t Learner::memory_for(const StepPlanner& planner) const {
  return ParameterStore::bytes_needed(planner.backward(lengths_.most()), planner.threads());
}

BackwardOptions Learner::backward_options() const {
  BackwardOptions options{.recompute = resources_.recompute, .dropout = dropout_};
  if (lora_) options.trained = lora_->trained();
  if (options.recompute) return options;
  const int64_t plain = memory_for(planner_for(options));
  if (static_cast<double>(plain) <= comfortable_share * static_cast<double>(available_memory()))
    return options;
  options.recompute = true;
  const int64_t lean = memory_for(planner_for(options));
  // Where the run fits, a small saving is not worth the time.
  options.recompute = plain > available_memory() || lean < plain - plain / 20;
  return options;
}

RunEstimate Learner::estimate() const {
  const BackwardOptions options = backward_options();
  const StepPlanner planner = planner_for(options);
  RunEstimate estimate{.memory_bytes = memory_for(planner), .recompute = options.recompute};
  estimate.fits = estimate.memory_bytes <= available_memory();

  // The first rank has the longest batches.
  const int64_t steps = std::min(schedule_.steps, trial_steps);
  std::map<int64_t, double> calls_by_length;
  for (int64_t i = 0; i < steps; ++i) {
    const std::vector<Batch> batches = fill_batches(feed_.training_samples(i), lengths_, ranks_.count());
    for (size_t at = 0; at < batches.size(); at += ranks_.count())
      ++calls_by_length[std::ssize(batches[at].tokens)];
  }
  double flops = 0;
  for (const auto& [tokens, calls] : calls_by_length) flops += calls * flops_of(planner.backward(tokens));
  estimate.seconds = flops * static_cast<double>(schedule_.steps) / static_cast<double>(steps) /
                     measure_product_speed(planner, planner.backward(lengths_.usual()));
  return estimate;
}

void Learner::load(int64_t batch_tokens) {
  if (trainer_) return;
  if (batch_tokens != 0) lengths_ = BatchLengths::only(batch_tokens);
  TrainerOptions options{lengths_.most(), resources_.threads, backward_options(), settings_.adamw};
  if (options.backward.recompute && !resources_.recompute)
    notify("Memory is short, so each layer is run again in the backward pass.");
  const bool goes_on = lora_ && lora_->earlier;
  std::shared_ptr<const WeightSource> weights =
      with_weighted_columns(base_.model.graph, goes_on ? lora_->earlier->weights : base_.model.weights);
  if (lora_ && !goes_on) weights = with_new_adapters(weights, *lora_, settings_.seed);
  trainer_.emplace(trained_graph(), *weights, resources_.backends, std::move(options));
  trainer_->profile_into(resources_.profile);
  if (resources_.explain) resources_.explain(trainer_->backward_plan());
}

std::optional<StepResult> Learner::compute_gradients(int64_t step) {
  std::vector<Sample> samples = read([&] { return feed_.training_samples(step); });
  const uint64_t step_key = split_mix(seed_for("dropout", settings_.seed), step);
  for (size_t i = 0; i < samples.size(); ++i) samples[i].key = split_mix(step_key, i);
  if (!total(0, must_stop())) return std::nullopt;
  StepResult result{.labelled_tokens = count_labelled(samples)};
  for (const Sample& sample : samples) result.tokens += sample.size();

  const std::vector<Batch> batches = fill_batches(samples, lengths_, ranks_.count());
  const Trainer::GradientsReady start_sum = [this](std::span<float> part) { ranks_.start_sum(part); };
  double loss = 0;
  bool stopped = false;
  for (int64_t i = ranks_.index(); i < std::ssize(batches); i += ranks_.count()) {
    // The other ranks wait for the sums of the last batch, so that one is never left out.
    const bool shared = ranks_.count() > 1 && i + ranks_.count() >= std::ssize(batches);
    stopped = stopped || resources_.interrupted();
    if (stopped && !shared) continue;
    loss += trainer_->accumulate(batches[i], 1 / static_cast<double>(result.labelled_tokens),
                                 shared ? start_sum : nullptr);
  }
  const std::optional<double> whole = total(loss, stopped);
  if (!whole) return std::nullopt;
  result.loss = *whole;
  result.gradient_norm = trainer_->gradient_norm();
  if (!std::isfinite(result.loss) || !std::isfinite(result.gradient_norm)) {
    fail(Remedy::lower_rate, "step {}: the {} is not finite", step + 1,
         std::isfinite(result.loss) ? "gradient" : "loss");
  }
  return result;
}

std::optional<double> Learner::validation_loss() {
  const int64_t group = int64_t{64} * ranks_.count();
  double loss = 0;
  int64_t labelled = 0;
  bool stopped = false;
  for (int64_t first = 0; first < feed_.validation_examples() && !stopped; first += group) {
    const std::vector<Sample> samples = read([&] { return feed_.validation_samples(first, group); });
    stopped = must_stop();
    labelled += count_labelled(samples);
    const std::vector<Batch> batches = fill_batches(samples, lengths_, ranks_.count());
    for (int64_t i = ranks_.index(); i < std::ssize(batches) && !stopped; i += ranks_.count()) {
      loss += trainer_->evaluate(batches[i]);
      stopped = resources_.interrupted();
    }
  }
  const std::optional<double> whole = total(loss, stopped);
  if (!whole) return std::nullopt;
  if (!std::isfinite(*whole)) fail("the validation loss is not finite");
  return *whole / static_cast<double>(labelled);
}

void Learner::update(int64_t step, const StepResult& result, int64_t first_update) {
  trainer_->update(step - first_update, schedule_.rate(step),
                   clip_factor(result.gradient_norm, settings_.clip));
}

void Learner::report_data_failure() {
  if (total(0, !data_failure_.empty())) return;
  fail("{}", data_failure_.empty() ? "another rank cannot read its data any more" : data_failure_);
}

std::vector<Sample> Learner::read(const std::function<std::vector<Sample>()>& samples) try {
  return samples();
} catch (const Error& error) {
  data_failure_ = error.what();
  return {};
}

std::optional<double> Learner::total(double value, bool stopped) {
  std::array values{value, stopped ? 1.0 : 0.0};
  ranks_.sum(values);
  return values[1] == 0 ? std::optional(values[0]) : std::nullopt;
}

}  // namespace ck
