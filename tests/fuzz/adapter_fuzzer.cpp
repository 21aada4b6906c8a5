// The input is an adapter_config.json, which is tried with the tensors of several adapters.
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "model/adapter/nodes.hpp"
#include "model/folder.hpp"
#include "model/model.hpp"
#include "ops/validate.hpp"

namespace ck::fuzz {
namespace {

struct Sample {
  Graph base;
  std::shared_ptr<const StoredTensors> tensors;
};

std::vector<Sample> load_samples() {
  std::vector<Sample> samples;
  for (const char* name : {"all_linear", "embedding", "gpt2", "one_layer", "patterns", "saved_embedding"}) {
    const fs::path folder = fixture("adapters") / name;
    const Json config = Json::load(folder / files::adapter_config);
    samples.push_back({open_model(fixture(config.at("base_model_name_or_path").string())).graph,
                       open_checkpoint(folder / files::adapter_weights)});
  }
  return samples;
}

}  // namespace

std::vector<std::string> sources() { return {"core/model/adapter"}; }

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& file : fixtures("adapters", ".json")) {
    if (file.filename() == files::adapter_config) seeds.push_back(text_of(file));
  }
  return seeds;
}

void run(std::string_view input) {
  static const std::vector<Sample> samples = load_samples();
  static const OpRegistry ops;
  const peft::AdapterSettings settings(Json::parse(input, files::adapter_config));
  for (const Sample& sample : samples) {
    std::optional<Graph> adapted;
    attempt([&] { adapted = with_adapter_nodes(match_adapter(sample.base, settings, *sample.tensors)); });
    bool valid = !adapted;
    attempt([&] {
      if (adapted) validate(*adapted, ops);
      valid = true;
    });
    require(valid, "an adapter that is taken gives a valid graph");
  }
}

}  // namespace ck::fuzz
