// The input is a checkpoint, or an object with the "state" in one and the run's "metrics". The run is
// resumed.
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "train/digest.hpp"
#include "train/run/run.hpp"

namespace ck::fuzz {
namespace {

/// Takes the first line off the text.
std::string take_line(std::string& text) {
  std::string line = text.substr(0, text.find('\n'));
  text.erase(0, line.size() + 1);
  return line;
}

struct Stored {
  std::string parameters = text_of(fixture("checkpoint_1/run/cktrain.checkpoint"));
  std::string signature = take_line(parameters);
  std::string state = take_line(parameters);
  std::string checksum = take_line(parameters);

  std::string with_state(const std::string& other) const {
    return fmt::format("{}\n{}\n{}\n{}", signature, other, Digest().add(other).hex(), parameters);
  }
};

}  // namespace

std::vector<std::string> sources() {
  return {"core/train/run/checkpoint.cpp", "core/train/run/metrics.cpp", "core/train/run/learner.cpp",
          "core/train/run/lengthening.cpp"};
}

std::vector<std::string> seeds() {
  const Stored stored;
  json::object state = as_object(stored.state).value();
  const json::array metrics{json::object{{"step", 1}, {"loss", 2.5}},
                            json::object{{"step", 1}, {"validation_loss", 2.25}}};
  std::vector<std::string> seeds;
  for (const int step : {78, 79}) {
    state["step"] = step;
    seeds.push_back(json::serialize(json::object{{"state", state}, {"metrics", metrics}}));
  }
  seeds.push_back(stored.with_state(json::serialize(state)));
  // Shorter runs, which are made longer: one that was so before, and one that has finished.
  state["step"] = 40;
  state["settings"].as_object()["--steps"] = "40";
  state.insert({{"format", 2}, {"first_format", 2}, {"first_update", 20}});
  state["ramp"] = json::object{{"first", 39}, {"steps", 2}, {"from", 0.001}};
  for (const bool finished : {false, true}) {
    state["finished"] = finished;
    seeds.push_back(json::serialize(json::object{{"state", state}, {"metrics", metrics}}));
  }
  return seeds;
}

void run(std::string_view input) {
  static const Stored stored;
  static const BackendSet backends = select_backends("scalar");
  static const BaseModel base = open_base_model(fixture("checkpoint_1/model"), {}, 0);
  const fs::path folder = empty_folder();
  std::optional<json::object> parts = as_object(input);
  write_file(folder / "cktrain.checkpoint", parts ? stored.with_state(content_of((*parts)["state"])) : input);
  if (parts) write_file(folder / "metrics.jsonl", lines_of((*parts)["metrics"]));

  int batches = 0;
  Ranks alone;
  train(base, {.data = fixture("checkpoint_1/data.jsonl"), .batch = 2, .steps = 79, .learning_rate = 0.01},
        {.backends = backends, .threads = 1, .interrupted = [&] { return ++batches > 4; }},
        {.out = folder, .resume = true}, alone);
}

}  // namespace ck::fuzz
