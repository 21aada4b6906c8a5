// The input is a tokenizer.model, which is read for each class that takes one.
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "text/tokenizer_folder.hpp"
#include "tokenizing.hpp"

namespace ck::fuzz {

std::vector<std::string> sources() { return {"core/text/sentencepiece.cpp"}; }

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  for (const char* name : {"plain.model", "symbols.model", "unprefixed.model"})
    seeds.push_back(text_of(fixture("tokenizer_folders") / name));
  return seeds;
}

void run(std::string_view input) {
  const fs::path folder = empty_folder();
  write_file(folder / "tokenizer.model", input);
  for (const char* config : {R"({"tokenizer_class": "LlamaTokenizer"})", R"({"add_bos_token": true})"}) {
    write_file(folder / "tokenizer_config.json", config);
    exercise(load_tokenizer(folder), std::string(sample_text));
  }
}

}  // namespace ck::fuzz
