// The input is a config.json, which serves as the generation_config.json too, or else an object with the
// settings files of an encoder's folder.
#include <array>

#include "fuzzer.hpp"
#include "inputs.hpp"
#include "language/generation_config.hpp"
#include "model/purpose.hpp"
#include "ops/precision.hpp"
#include "ops/validate.hpp"

namespace ck::fuzz {
namespace {

constexpr std::array encoder_files{"config.json",
                                   "tokenizer_config.json",
                                   "modules.json",
                                   "sentence_bert_config.json",
                                   "config_sentence_transformers.json",
                                   "1_LogitScore/config.json",
                                   "1_Pooling/config.json",
                                   "2_Dense/config.json",
                                   "3_Dense/config.json",
                                   "4_Dense/config.json",
                                   "5_Dense/config.json",
                                   "6_Dense/config.json",
                                   "7_Normalize/config.json"};

fs::path write_input(std::string_view input) {
  fs::path folder = empty_folder();
  const std::optional<json::object> files = as_object(input);
  if (!files || !files->contains("config.json")) {
    const fs::path file = write_file(folder / "config.json", input);
    for (const char* name : {"generation_config.json", "tokenizer_config.json"})
      fs::create_symlink(file, folder / name);
    return folder;
  }
  for (const char* name : encoder_files) {
    if (!files->contains(name)) continue;
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, content_of(files->at(name)));
  }
  return folder;
}

}  // namespace

std::vector<std::string> sources() {
  return {"core/model/config.cpp",  "core/model/config",
          "core/model/families",    "core/model/sentence_transformers.cpp",
          "core/model/purpose.cpp", "core/language/generation_config.cpp"};
}

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& file : fixtures("models", ".json")) {
    if (file.filename() == "config.json") seeds.push_back(text_of(file));
  }
  for (const fs::path& file : fixtures("encoders", ".json")) {
    if (file.filename() != "expected.json") continue;
    json::object files;
    for (const char* name : encoder_files) {
      if (fs::exists(file.parent_path() / name)) files[name] = json_of(file.parent_path() / name);
    }
    seeds.push_back(json::serialize(files));
  }
  return seeds;
}

void run(std::string_view input) {
  const fs::path folder = write_input(input);
  attempt([&] { load_generation_config(folder); });

  Decoder decoder = read_folder(folder / "config.json", folder, "model", Task::stated);
  if (decoder.can_encode && input.size() % 3 == 0)
    decoder = read_folder(folder / "config.json", folder, "model", Task::embed);
  // More layers are only more of the same.
  if (decoder.layers.size() > 2) decoder.layers.resize(2);
  static const OpRegistry ops;
  Graph graph = build_graph(decoder);
  if (decoder.readout)
    require(EncoderSettings::of(graph) == decoder.readout->settings, "a graph keeps an encoder's settings");
  if (input.size() % 2 == 0) set_weight_dtype(graph, DType::q4_0);
  validate(graph, ops);
}

}  // namespace ck::fuzz
