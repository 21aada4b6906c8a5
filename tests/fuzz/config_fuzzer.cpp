// The input is a config.json, which serves as the generation_config.json too.
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "language/generation_config.hpp"
#include "model/config.hpp"
#include "ops/precision.hpp"
#include "ops/validate.hpp"

namespace ck::fuzz {

std::vector<std::string> sources() {
  return {"core/model/config.cpp", "core/model/config", "core/model/families",
          "core/language/generation_config.cpp"};
}

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& file : fixtures("models", ".json")) {
    if (file.filename() == "config.json") seeds.push_back(text_of(file));
  }
  return seeds;
}

void run(std::string_view input) {
  const fs::path folder = empty_folder();
  const fs::path file = write_file(folder / "config.json", input);
  for (const char* name : {"generation_config.json", "tokenizer_config.json"})
    fs::create_symlink(file, folder / name);
  attempt([&] { load_generation_config(folder); });

  Decoder decoder = read_config(Json::load(file));
  // More layers are only more of the same.
  if (decoder.layers.size() > 2) decoder.layers.resize(2);
  static const OpRegistry ops;
  Graph graph = build_graph(decoder);
  if (input.size() % 2 == 0) set_weight_dtype(graph, DType::q4_0);
  validate(graph, ops);
}

}  // namespace ck::fuzz
