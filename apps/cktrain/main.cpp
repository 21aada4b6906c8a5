#include <boost/json/value.hpp>

#include "common/overwriting.hpp"
#include "common/plan_json.hpp"
#include "common/profile_json.hpp"
#include "dry_run.hpp"
#include "ir/structure.hpp"
#include "language/language.hpp"
#include "model/download.hpp"
#include "model/folder.hpp"
#include "mpi/launch.hpp"
#include "options.hpp"
#include "signals.hpp"
#include "support/notices.hpp"
#include "support/printable_json.hpp"
#include "text/tokenizer_folder.hpp"
#include "train/data/data_reader.hpp"

namespace ck::cli {
namespace {

namespace json = boost::json;

constexpr int64_t notable_checkpoint_bytes = 100'000'000;

int stopped_code() { return signal_exit_code() == 0 ? interrupted : signal_exit_code(); }

fs::path tokenizer_folder(const std::string& name) {
  if (name.empty()) return {};
  const fs::path path =
      is_hub_name(name) ? fetch_snapshot(name, HubFiles::tokenizer).path : fs::absolute(name);
  fs::path folder = std::ranges::count(tokenizer_files::all, path.filename()) > 0 ? path.parent_path() : path;
  if (!has_tokenizer(folder))
    fail("--tokenizer: {} is not a folder with a tokenizer.json, tokenizer.model or vocab.json", name);
  return folder;
}

bool starts_with_token_ids(const InputFile& data) try {
  for (DataReader reader(data, {}); reader.offset() < std::min(data.size(), start_bytes);) {
    const std::optional<Passage> line = reader.line();
    if (line && line->text.find("input_ids") != std::string::npos) return true;
  }
  return false;
} catch (const Error&) {
  return false;  // Plain text may have a line that is longer than any record.
}

void check_tokenizer(const fs::path& folder, const TrainingSettings& settings) {
  if (settings.columns.contains(Field::input_ids) || starts_with_token_ids(InputFile(settings.data))) return;
  about("text needs a tokenizer, which --tokenizer can name", [&] { tokenizer_at(folder); });
}

struct Outcome {
  int code = success;
  std::string text;
  json::object fields;
};

Outcome describe(const std::optional<StepResult>& result, const fs::path& file) {
  if (!result) return {stopped_code()};
  return {success,
          fmt::format("Loss {:.6f} over {} tokens, gradient norm {:.6g}. The gradients are in {}.\n",
                      result->loss, result->labelled_tokens, result->gradient_norm, file.string()),
          {{"loss", result->loss},
           {"gradient_norm", result->gradient_norm},
           {"labelled_tokens", result->labelled_tokens}}};
}

Outcome describe(const RunResult& result) {
  Outcome outcome{
      result.finished ? success : stopped_code(),
      fmt::format("{} {} of {} steps", result.finished ? "Finished" : "Stopped after", result.steps_done,
                  result.steps),
      {{"finished", result.finished}, {"steps", result.steps_done}, {"total_steps", result.steps}}};
  if (result.tokens_per_second > 0) {
    outcome.text += fmt::format(" at {:.0f} tok/s", result.tokens_per_second);
    outcome.fields["tok_s"] = result.tokens_per_second;
  }
  outcome.text += ".\n";
  const auto add = [&](const std::vector<LossPoint>& curve, const char* title, const std::string& key) {
    if (curve.empty()) return;
    outcome.text +=
        fmt::format("{}: {:.4f} at first, {:.4f} at last.\n", title, curve.front().loss, curve.back().loss);
    outcome.fields["first_" + key] = curve.front().loss;
    outcome.fields[key] = curve.back().loss;
  };
  add(result.losses.training, "Training loss", "loss");
  add(result.losses.validation, "Validation loss", "validation_loss");
  outcome.text += result.finished ? fmt::format("The result is in {}.\n", result.output.string())
                                  : "To go on, repeat the command with --resume.\n";
  if (!result.merged.empty())
    outcome.text += fmt::format("The merged model is in {}.\n", result.merged.string());
  if (const auto bytes =
          static_cast<int64_t>(result.checkpoint.empty() ? 0 : fs::file_size(result.checkpoint));
      bytes >= notable_checkpoint_bytes) {
    outcome.text += fmt::format("{} ({}) is needed only to --resume with more --steps or --epochs.\n",
                                result.checkpoint.string(), format_bytes(bytes));
  }
  return outcome;
}

Outcome carry_out(const TrainArguments& given, BaseModel base, Resources resources, Ranks& ranks) {
  if (given.dry_run) {
    const Learner learner(std::move(base), given.settings, std::move(resources), ranks, std::time(nullptr));
    return given.compute.json ? Outcome{.fields = dry_run_fields(learner)}
                              : Outcome{.text = dry_run_text(learner, given.settings)};
  }
  if (given.gradients.empty())
    return describe(train(std::move(base), given.settings, std::move(resources), given.run, ranks));
  return describe(
      write_first_gradients(std::move(base), given.settings, std::move(resources), given.gradients, ranks),
      given.gradients);
}

int run(const Arguments& arguments, std::unique_ptr<Ranks>& ranks) {
  TrainArguments given;
  if (!given.parse(arguments)) return success;
  handle_stop_signals();
  ranks = join_ranks();
  if (!ranks->leads()) set_notice_handlers({});

  Profile profile;
  json::object explanation;
  Resources resources{.backends = select_backends(given.compute.backend, given.compute.strict),
                      .threads = given.compute.threads,
                      .recompute = given.recompute,
                      .interrupted = should_stop,
                      .profile = given.profile ? &profile : nullptr};
  if (given.explain) {
    resources.explain = [&, backends = resources.backends](const Plan& plan) {
      const Overview overview = overview_of({&plan, 1}, backends);
      given.compute.json ? add_explanation(explanation, {&plan, 1}, overview)
                         : notify(explain(plan) + explain(overview));
    };
  }
  given.settings.tokenizer = tokenizer_folder(given.tokenizer);
  given.model.options.check_tokenizer = [&](const fs::path& own) {
    check_tokenizer(given.settings.tokenizer.empty() ? own : given.settings.tokenizer, given.settings);
  };
  BaseModel base =
      open_base_model(given.model.name, given.model.options, given.settings.seed, given.settings.lora);
  std::vector<fs::path> places = places_of(given.model.name, base.model.folder, base.model.graph);
  places.insert(places.end(), {given.settings.tokenizer, base.adapter});
  check_output(given.gradients, extension::tensors, places, {given.settings.data, given.settings.validation});
  const uint64_t parameters = given.profile ? parameter_count(base.model.graph) : 0;
  Outcome outcome = carry_out(given, std::move(base), std::move(resources), *ranks);

  if (given.explain) outcome.fields["explain"].emplace_object();
  for (auto& field : explanation) outcome.fields[field.key()] = std::move(field.value());
  if (given.profile) add_profile(outcome.fields, profile, given.compute.threads, parameters);
  if (given.profile && !given.compute.json) notify(profile.table());
  try {
    if (ranks->leads()) print(given.compute.json ? printable_json(outcome.fields) : outcome.text);
  } catch (const Error&) {
    if (signal_exit_code() == 0) throw;
    outcome.code = signal_exit_code();  // The reader has gone.
  }
  std::exchange(ranks, nullptr)->leave();
  return outcome.code;
}

}  // namespace
}  // namespace ck::cli

int main(int argc, char** argv) {
  std::unique_ptr<ck::Ranks> ranks;
  const int code = ck::cli::run_main("cktrain", argc, argv, [&](const ck::cli::Arguments& arguments) {
    return ck::cli::run(arguments, ranks);
  });
  if (ranks) ranks->abort(code);
  return code;
}
