// The input is a file of training data, or an object with the "lines" of one.
#include <array>

#include "fuzzer.hpp"
#include "inputs.hpp"
#include "train/data/batching.hpp"
#include "train/data/dataset.hpp"

namespace ck::fuzz {
namespace {

constexpr int64_t vocab = 1000;

RecordEncoder encoder_for(const char* tokenizer, const char* style, int64_t tokens, bool truncate) {
  const fs::path folder = empty_folder(tokenizer);
  fs::copy(fixture("tokenizers") / tokenizer / "tokenizer.json", folder);
  fs::copy(fixture("chat/styles") / style, folder / "chat_template.jinja");
  write_file(folder / "tokenizer_config.json",
             truncate ? R"({"eos_token": "<|im_end|>"})" : R"({"eos_token": "</s>"})");
  return RecordEncoder({folder, {}, vocab, tokens, 16, truncate});
}

}  // namespace

std::vector<std::string> sources() {
  return {"core/train/data/encoder.cpp", "core/train/data/chat_record.cpp", "core/train/data/chat_turn.cpp",
          "tests/fuzz/data_fuzzer.cpp"};
}

std::vector<std::string> seeds() {
  std::string long_text;
  while (long_text.size() < 8300) long_text += "Où est le 語?\r\nthe end 😀 ";
  return {
      text_of(fixture("checkpoint_1/data.jsonl")),
      long_text,
      "a,b\r\n\"x, \"\"y\"\"\nz\",1\n2\t3|4;5",
      R"({"lines": [{"system": "Be", "enable_thinking": false, "tools": "[]", "messages": [{"role": "user",
              "name": "A", "content": [{"text": "Où?"}]}, {"role": "assistant", "content": "a", "weight": 0},
              {"role": "tool", "content": "b"}, {"role": "assistant", "content": "c", "thinking": ""}]}]})",
      "\xEF\xBB\xBFPlain text,\r\n\r\nin two lines <|im_end|> </s>",
      R"({"lines": [{"text": "the cat and the dog sat on a mat"}, "", {"text": "é</s>"}]})",
      R"({"lines": [{"input_ids": [1, 2, 3], "labels": [-100, 2, 3], "attention_mask": [1, 1, 1]}]})",
      R"({"lines": [{"messages": [{"role": "system", "content": "Be"}, {"role": "user", "content": "Où?"},
              {"role": "assistant", "content": "<think>a</think> b"}, {"role": "user", "content": "<|im_end|>"},
              {"role": "assistant", "content": "\nHere "}]}]})"};
}

void run(std::string_view input) {
  static const std::array encoders{encoder_for("qwen", "qwen3.jinja", 100, true),
                                   encoder_for("llama2", "tinyllama.jinja", 1000, false)};
  const std::optional<json::object> object = as_object(input);
  const json::value* lines = object ? object->if_contains("lines") : nullptr;
  const fs::path file = write_file(empty_folder() / "data", lines != nullptr ? lines_of(*lines) : input);

  const Dataset data(file, encoders[input.size() % 2], 1, 2);
  std::vector<Sample> samples;
  for (const int64_t index : {int64_t{0}, data.size() - 1}) {
    for (const Sample& sample : data.at(index)) {
      require(sample.labelled() > 0 && sample.size() <= data.longest(), "a sample has labels, and fits");
      require(std::ranges::min(sample.tokens) >= 0 && std::ranges::max(sample.tokens) < vocab,
              "tokens are in the vocabulary");
      samples.push_back(sample);
    }
  }
  fill_batches(samples, {data.longest(), 2}, 2);
}

}  // namespace ck::fuzz
