// The input is a tokenizer.json, with the text to encode under a key of its own.
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "support/json.hpp"
#include "tokenizing.hpp"

namespace ck::fuzz {
namespace {

/// Keeps only the merges of two characters, and drops the tokens that the others make.
void shorten(json::object& model) {
  if (!model.contains("merges")) return;
  json::array kept;
  for (const json::value& merge : model.at("merges").as_array()) {
    std::string token = lines_of(merge);
    std::erase_if(token, [](char byte) { return byte == ' ' || byte == '\n'; });
    if (std::ssize(token) - std::ranges::count_if(token, utf8::is_continuation) == 2) {
      kept.push_back(merge);
    } else {
      model.at("vocab").as_object().erase(token);
    }
  }
  model["merges"] = kept;
}

}  // namespace

std::vector<std::string> sources() { return {"core/text"}; }

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& file : fixtures("tokenizers", ".json")) {
    if (file.filename() != "tokenizer.json") continue;
    json::object tokenizer = json_of(file).as_object();
    shorten(tokenizer.at("model").as_object());
    tokenizer["text"] = sample_text;
    seeds.push_back(json::serialize(tokenizer));
  }
  return seeds;
}

void run(std::string_view input) {
  const fs::path file = write_file(empty_folder() / "tokenizer.json", input);
  const Tokenizer tokenizer = Tokenizer::load(file);
  exercise(tokenizer, std::string(Json::load(file).string_or("text", sample_text)));
}

}  // namespace ck::fuzz
