// The input is an object with the text files of a tokenizer's folder. Without a vocabulary it gets a
// tokenizer.model.
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "text/tokenizer_folder.hpp"
#include "tokenizing.hpp"

namespace ck::fuzz {

std::vector<std::string> sources() { return {"core/text"}; }

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  const json::value folders = json_of(fixture("tokenizer_folders/folders.json"));
  for (const json::value& each : folders.at("cases").as_array()) {
    json::object files = each.at("write").as_object();
    if (!each.at("copy").as_object().contains("tokenizer.model")) {
      const json::object vocabulary{{"a", 0}, {"t", 1}, {"at", 2}};
      files["vocab.json"] = vocabulary;
      files["merges.txt"] = "#version: 0.2\na t\n";
      if (each.at("copy").as_object().contains("tokenizer.json"))
        files["tokenizer.json"] =
            json::object{{"model", json::object{{"vocab", vocabulary}, {"merges", json::array()}}}};
    }
    seeds.push_back(json::serialize(files));
  }
  return seeds;
}

void run(std::string_view input) {
  const std::optional<json::object> files = as_object(input);
  if (!files) return;
  const fs::path folder =
      write_folder(*files, {"config.json", "tokenizer.json", "tokenizer_config.json",
                            "special_tokens_map.json", "added_tokens.json", "vocab.json", "merges.txt"});
  if (!has_tokenizer(folder))
    fs::copy(fixture("tokenizer_folders/symbols.model"), folder / "tokenizer.model");
  exercise(load_tokenizer(folder), std::string(sample_text));
}

}  // namespace ck::fuzz
