#include "train/run/run.hpp"

#include <chrono>

#include "ir/structure.hpp"
#include "model/adapter/adapter.hpp"
#include "model/folder.hpp"
#include "support/optional_file.hpp"
#include "support/progress.hpp"
#include "train/export/companions.hpp"
#include "train/export/export.hpp"
#include "train/run/checkpoint.hpp"
#include "train/run/lengthening.hpp"
#include "train/run/metrics.hpp"
#include "train/run/run_folder.hpp"

namespace ck {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto checkpoint_interval = std::chrono::minutes(10);
/// More work than this is saved before the export, during which the process may be killed.
constexpr auto expendable_work = std::chrono::minutes(1);

/// The leader's state.
RunState share(Ranks& ranks, const RunState& state) {
  std::string text = state.to_json();
  size_t size = text.size();
  ranks.broadcast(std::as_writable_bytes(std::span(&size, 1)));
  text.resize(size);
  ranks.broadcast(std::as_writable_bytes(std::span(text)));
  return RunState::from_json(text, "rank 0");
}

/// `other` names the run that has `theirs`.
void check_same(const Identity& ours, const Identity& theirs, std::string_view other) {
  const ByName<std::string> stated(theirs.begin(), theirs.end());
  const auto show = [](const std::string& value) { return value.empty() ? "unset" : value; };
  for (const auto& [name, value] : ours) {
    const auto found = stated.find(name);
    if (found == stated.end() || found->second == value) continue;
    if (name == "model") fail("the model's config or weights differ from those of {}", other);
    if (name.ends_with("data")) fail("the {}, as tokens, differs from that of {}", name, other);
    fail("{} is {} here, but {} in {}", name, show(value), show(found->second), other);
  }
  const ByName<std::string> known(ours.begin(), ours.end());
  for (const auto& [name, value] : theirs) {
    if (!value.empty() && !known.contains(name))
      fail("{} has the setting {}, which this release does not know", other, name);
  }
}

/// The leader's state, with its identity, which every rank must have too.
RunState agree(Ranks& ranks, RunState state, const Identity& identity) {
  state.identity = identity;
  state = share(ranks, state);
  check_same(identity, state.identity, "rank 0");
  return state;
}

/// A run of format 1 began when there was no dropout, and goes on without.
TrainingSettings as_begun(TrainingSettings settings, const RunState& state) {
  if (state.first_format > 1) return settings;
  if (settings.dropout > 0 || (settings.lora && settings.lora->dropout > 0))
    fail("the run began without dropout, and cannot go on with it");
  settings.dropout = 0;
  return settings;
}

/// Nor could such a run train an adapter further: it has a new one, over the sum of that and the base.
BaseModel as_begun(BaseModel base, const RunState& state) {
  if (state.first_format > 1 || base.adapter.empty()) return base;
  peft::merge_adapter(base.model, base.adapter);
  base.model.graph.adapter = std::exchange(base.adapter, {}).string();
  base.has_a_name = false;
  return base;
}

class Run {
 public:
  Run(BaseModel base, const TrainingSettings& settings, Resources resources, const RunOptions& options,
      Ranks& ranks)
      : options_(options),
        tokenizer_(settings.tokenizer),
        ranks_(ranks),
        folder_(ranks.leads() ? std::make_unique<RunFolder>(options.out, options.resume) : nullptr),
        state_(share(ranks, stored_state())),
        learner_(as_begun(std::move(base), state_), as_begun(settings, state_), std::move(resources), ranks,
                 state_.started) {
    stored_ = state_;
    learner_.follow(resumed_schedule(state_, learner_.schedule(), settings.warmup.has_value()));
    // The identity reads every weight, and a new run may turn out not to fit.
    if (state_.identity.empty()) learner_.load();
    const Identity identity = learner_.identity();
    if (folder_) adopt_data_rules(identity);
    if (folder_) check_same(identity, state_.identity, fmt::format("the run in {}", options.out.string()));
    if (folder_) check_state(settings.batch);
    state_ = agree(ranks, state_, identity);
  }

  RunResult go() {
    if (state_.finished) {
      notify("This run has finished already.");
      if (folder_ && options_.merge) merge_again();
      return result(folder_ ? read_losses(folder_->metrics(), state_.metrics_bytes) : LossCurves());
    }
    load();
    try {
      const bool complete = take_steps();
      if (folder_) end(complete);
      state_.finished = complete;
      if (!complete) learner_.report_data_failure();
    } catch (const std::runtime_error& error) {
      if (!folder_) throw;
      const auto* ours = dynamic_cast<const Error*>(&error);
      fail(ours != nullptr ? ours->remedy() : Remedy::none, "{}\n{} holds the run as it was after step {}",
           error.what(), folder_->checkpoint().string(), saved_step_);
    }
    return result(folder_ ? metrics_->curves() : LossCurves());
  }

 private:
  RunState stored_state() const {
    if (folder_ && is_present(folder_->checkpoint())) return read_run_state(folder_->checkpoint());
    if (options_.resume) notify("There is no checkpoint yet, so the run starts from the beginning.");
    return {.started = std::time(nullptr)};
  }

  // The digest of a run that began under other rules cannot tell whether the file has changed.
  void adopt_data_rules(const Identity& identity) {
    if (std::exchange(state_.data_rules, RunState::current_data_rules) == RunState::current_data_rules)
      return;
    const std::optional<Dataset>& validation = learner_.feed().validation_file();
    const ByName<std::string> ours(identity.begin(), identity.end());
    for (auto& [name, digest] : state_.identity) {
      const Dataset* data = name == "data" ? &learner_.feed().data() : nullptr;
      if (name == "validation data" && validation && !digest.empty()) data = &*validation;
      if (data == nullptr || !data->is_tokenised_here() || digest == ours.at(name)) continue;
      warn(
          "the {} gives other tokens than in the release that began this run, which goes on with the new "
          "ones",
          name);
      digest = ours.at(name);
      state_.batch_tokens = 0;
    }
  }

  // The checksum is no guard against a file that someone has made up.
  void check_state(int64_t batch) const {
    const auto check = [&](std::string_view key, int64_t value, int64_t most) {
      if (value <= most) return;
      fail("{}: the checkpoint is damaged: {} is {}, where this run has at most {}",
           folder_->checkpoint().string(), key, value, most);
    };
    check("step", state_.step, learner_.schedule().steps);
    check("batch_tokens", state_.batch_tokens, batch * learner_.feed().longest());
  }

  std::span<const Parameter> parameters() { return learner_.trainer().parameters(); }

  void load() {
    learner_.load(state_.batch_tokens);
    if (state_.step > 0) restore_parameters();
    saved_step_ = state_.step;
    if (!folder_) return;
    folder_->require_room(bytes_needed());
    if (state_.step == 0) write_checkpoint(folder_->checkpoint(), state_, {});
    prepare_result(!folder_->holds_result());
    metrics_.emplace(folder_->metrics(), state_.metrics_bytes);
    // From here on the result may be replaced, so the checkpoint must neither vouch for it nor need it.
    if (stored_.finished) save();
    announce();
  }

  void restore_parameters() {
    if (folder_ && stored_.has_parameters()) {
      read_parameters(folder_->checkpoint(), parameters());
    } else if (folder_) {
      read_result(folder_->path(), learner_.lora().has_value(), parameters());
      warn("the release that finished this run did not keep AdamW's moments, so they start again from zero");
    }
    for (const Parameter& parameter : parameters()) {
      for (const std::span<float> array : {parameter.values, parameter.mean, parameter.variance}) {
        ranks_.broadcast(std::as_writable_bytes(array));
      }
    }
    learner_.trainer().values_changed();
  }

  int64_t trained_weights() {
    int64_t count = 0;
    for (const Parameter& parameter : parameters()) count += std::ssize(parameter.values);
    return count;
  }

  // An adapter is of no use without its base, and an earlier merged model must not stay beside a later one.
  bool merges() const {
    return learner_.lora() &&
           (options_.merge || !learner_.base().has_a_name || holds_export(folder_->merged()));
  }

  /// The last checkpoint is written after the result, and the one before stays until it is whole.
  int64_t bytes_needed() {
    const int64_t checkpoint = checkpoint_bytes(trained_weights());
    const auto merged = static_cast<int64_t>(merges() ? parameter_count(learner_.base().model.graph) : 0);
    const int64_t written = (trained_weights() + merged) * int64_t{sizeof(float)};
    return 2 * checkpoint + written;
  }

  /// Copies all that the result needs but weights, as the originals may be gone by the end of the run.
  /// An earlier result has its `companions` already.
  void prepare_result(bool companions) {
    written_ = learner_.base().model;
    written_.config = describing_config(written_);
    if (companions) write_companions();
    written_.folder = folder_->path();
    written_.generation.clear();
    if (!learner_.base().has_a_name) written_.graph.checkpoint.clear();
    if (written_.config.empty()) return;
    copy_whole_file(written_.config, folder_->pending_config());
    written_.config = folder_->pending_config();
  }

  void write_companions() const {
    const fs::path words = tokenizer_.empty() ? written_.folder : tokenizer_;
    copy_companions(words, folder_->path());
    if (!learner_.base().is_gguf) copy_gguf_tokenizer(words, folder_->path());
    if (learner_.lora() || !tokenizer_.empty()) keep_tokenizer_class(words, folder_->path());
    write_generation_config(written_, folder_->path(), learner_.feed().data().ends());
  }

  std::string describe_precision() const {
    const DType dtype = learner_.base().precision();
    return is_quantized(dtype) ? "over quantised weights" : fmt::format("in {}", name_of(dtype));
  }

  void announce() {
    notify(fmt::format("{} {} parameters {}: {} examples read as {}, {} steps at a rate of up to {}{}.",
                       learner_.base().from_scratch      ? "Training from scratch"
                       : learner_.base().adapter.empty() ? "Fine-tuning"
                                                         : "Fine-tuning the adapter's",
                       trained_weights(), describe_precision(), learner_.feed().training_examples(),
                       learner_.feed().data().form(), learner_.schedule().steps, learner_.schedule().peak,
                       state_.step > 0 ? fmt::format(", resumed after step {}", state_.step) : ""));
    if (const Reading& reading = learner_.feed().data().reading(); reading.has_guesses()) {
      for (const std::string& line : reading.lines()) notify(line);
    }
  }

  /// Returns false if it is interrupted.
  bool take_steps() {
    const int64_t steps = learner_.schedule().steps;
    Progress progress("step", steps, Progress::Unit::items, state_.step);
    while (true) {
      if (!state_.validated && learner_.validates_after(state_.step)) {
        const std::optional<double> loss = learner_.validation_loss();
        if (!loss) return false;
        state_.validated = true;
        if (metrics_) metrics_->add_validation(state_.step, *loss);
        notify(fmt::format("Validation loss after step {}: {:.4f}", state_.step, *loss));
      }
      if (state_.step == steps) return true;
      const std::optional<double> loss = take_step();
      if (!loss) return false;
      progress.update(state_.step, fmt::format("loss {:.4f}, {:.0f} tok/s", *loss, tokens_ / seconds_));
    }
  }

  std::optional<double> take_step() {
    Clock::time_point start = Clock::now();
    const std::optional<StepResult> result = learner_.compute_gradients(state_.step);
    if (!result) return std::nullopt;
    // Only now is it known that the last update has left the weights good.
    if (folder_ && checkpoint_is_due()) {
      const Clock::duration spent = Clock::now() - start;
      save();
      start = Clock::now() - spent;
    }
    const int64_t step = state_.step++;
    state_.validated = false;
    learner_.update(step, *result, state_.first_update);
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    seconds_ += seconds;
    tokens_ += static_cast<double>(result->tokens);
    if (metrics_) {
      metrics_->add_step(state_.step, 1 + step / learner_.feed().steps_per_epoch(),
                         learner_.schedule().rate(step), *result, seconds);
    }
    return result->loss;
  }

  bool checkpoint_is_due() const {
    if (state_.step == saved_step_) return false;
    return options_.checkpoint_every ? state_.step % *options_.checkpoint_every == 0
                                     : Clock::now() - saved_at_ >= checkpoint_interval;
  }

  void save() {
    OutputFile plot(folder_->plot());
    plot.write(plot_losses(metrics_->curves(), learner_.schedule().steps));
    plot.commit();
    state_.metrics_bytes = metrics_->sync();
    folder_->sync();
    write_checkpoint(folder_->checkpoint(), state_, parameters());
    saved_step_ = state_.step;
    folder_->sync();
    saved_at_ = Clock::now();
  }

  void try_to_save() try {
    if (state_.step != saved_step_) save();
  } catch (const Error& error) {
    warn("{}", error.what());
  }

  void end(bool complete) {
    for (const Parameter& parameter : parameters()) {
      if (!std::ranges::all_of(parameter.values, [](float value) { return std::isfinite(value); })) {
        fail(Remedy::lower_rate, "step {}: '{}' is not finite", state_.step, parameter.weight.name);
      }
    }
    if (!complete) return save();
    if (Clock::now() - saved_at_ > expendable_work) try_to_save();
    try {
      write_model();
      state_.finished = true;
      save();
    } catch (...) {
      state_.finished = false;
      try_to_save();
      throw;
    }
  }

  // This loads no model: the parameters come from the adapter's file.
  void merge_again() {
    prepare_result(true);
    write_merged_model();
    folder_->sync();
  }

  void write_model() {
    const std::optional<Lora>& lora = learner_.lora();
    if (!lora) return export_model(folder_->path(), written_, parameters());
    export_adapter(folder_->path(), written_, *lora, parameters());
    if (merges()) write_merged_model();
  }

  void write_merged_model() const {
    const BaseModel& base = learner_.base();
    if (base.is_gguf) return merge_into_gguf(folder_->merged(), base.model, folder_->path());
    merge_exported_adapter(folder_->merged(), written_, learner_.lora().value(), folder_->path());
  }

  RunResult result(LossCurves losses) const {
    RunResult result{state_.finished, state_.step, learner_.schedule().steps, std::move(losses),
                     seconds_ > 0 ? tokens_ / seconds_ : 0};
    if (!folder_ || !state_.finished) return result;
    result.output = exported_name(folder_->path());
    result.checkpoint = folder_->checkpoint();
    if (holds_export(folder_->merged())) result.merged = exported_name(folder_->merged());
    return result;
  }

  const RunOptions& options_;
  fs::path tokenizer_;
  Ranks& ranks_;
  /// Only the leader has these two.
  std::unique_ptr<RunFolder> folder_;
  std::optional<Metrics> metrics_;
  RunState state_;
  /// As the checkpoint had it when this process began.
  RunState stored_;
  Learner learner_;
  /// The base model, with its files in the run's folder.
  Model written_;
  int64_t saved_step_ = 0;
  Clock::time_point saved_at_ = Clock::now();
  double tokens_ = 0;
  double seconds_ = 0;
};

}  // namespace

RunResult train(BaseModel base, const TrainingSettings& settings, Resources resources,
                const RunOptions& options, Ranks& ranks) {
  return Run(std::move(base), settings, std::move(resources), options, ranks).go();
}

std::optional<StepResult> write_first_gradients(BaseModel base, TrainingSettings settings,
                                                Resources resources, const fs::path& file, Ranks& ranks) {
  const RunState state = share(ranks, {.started = std::time(nullptr)});
  settings.steps = 1;
  settings.warmup = 0;
  Learner learner(std::move(base), std::move(settings), std::move(resources), ranks, state.started);
  if (ranks.count() > 1) agree(ranks, state, learner.identity());
  learner.load();
  const std::optional<StepResult> result = learner.compute_gradients(0);
  if (!result) learner.report_data_failure();
  if (result && ranks.leads()) export_gradients(file, learner.trainer().parameters());
  return result;
}

}  // namespace ck
