// The input is a file of training data, or an object with the "lines" of one. A first line such as
// "columns text=A" names its columns.
#include <array>

#include "fuzzer.hpp"
#include "inputs.hpp"
#include "train/data/batching.hpp"
#include "train/data/dataset.hpp"

namespace ck::fuzz {
namespace {

constexpr int64_t vocab = 1000;

EncoderOptions options_for(const char* tokenizer, const char* style, int64_t tokens, bool truncate,
                           ColumnNames columns = {}) {
  const fs::path folder = empty_folder(tokenizer);
  fs::copy(fixture("tokenizers") / tokenizer / "tokenizer.json", folder);
  fs::copy(fixture("chat/styles") / style, folder / "chat_template.jinja");
  write_file(folder / "tokenizer_config.json",
             truncate ? R"({"eos_token": "<|im_end|>"})" : R"({"eos_token": "</s>"})");
  return {folder, {}, vocab, tokens, 16, truncate, 0, std::move(columns)};
}

}  // namespace

std::vector<std::string> sources() { return {"core/train/data", "tests/fuzz/data_fuzzer.cpp"}; }

std::vector<std::string> seeds() {
  std::string long_text;
  while (long_text.size() < 8300) long_text += "Où est le 語?\r\nthe end 😀 ";
  return {
      text_of(fixture("checkpoint_1/data.jsonl")),
      long_text,
      "Question,Answer,id\r\n\"x, \"\"y\"\"\nz\",1,2\t3|4;5\r\n,,\r\n5\" disk,a,\r\n",
      "\xEF\xBB\xBFsep=;\nTitle\n\nprompt;completion;enable_thinking\nthe; cat;TRUE\n",
      "input_ids\tlabels\n[1, 2]\t[-100, 2]\n",
      "columns text=2\n1|the cat\n2|a dog",
      "columns user=Q,assistant=A,system=\nQ,A,system\nthe cat,sat,x",
      R"([{"system": "Be", "history": [["a", "b"]], "instruction": "c]", "input": "\"", "output": 4},
          {"prompt": "the", "completion": " cat"},
          {"prompt": [{"role": "user", "content": "a"}], "completion": [{"role": "assistant", "content": "b"}]}])",
      ("columns messages=chat\n"
       R"({"tools": "[{\"name\": \"f\"}]", "chat": [{"from": "human", "value": "a"}, {"from": "function_call", )"
       R"("value": "{\"name\": \"f\", \"arguments\": \"{}\"}", "weight": 0}, )"
       R"({"from": "observation", "value": "b"}, {"from": "gpt", "value": "c"}]})"),
      R"({"lines": [{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}]})",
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
  static const std::array encoders{RecordEncoder(options_for("qwen", "qwen3.jinja", 100, true)),
                                   RecordEncoder(options_for("llama2", "tinyllama.jinja", 1000, false))};
  std::optional<RecordEncoder> with_columns;
  if (constexpr std::string_view key = "columns "; input.starts_with(key)) {
    const std::string_view list = input.substr(key.size(), input.find('\n') - key.size());
    with_columns.emplace(options_for("gpt2", "qwen2_5.jinja", 1000, true, parse_column_names(list)));
    input.remove_prefix(std::min(input.size(), key.size() + list.size() + 1));
  }
  const std::optional<json::object> object = as_object(input);
  const json::value* lines = object ? object->if_contains("lines") : nullptr;
  const fs::path file = write_file(empty_folder() / "data", lines != nullptr ? lines_of(*lines) : input);

  const Dataset data(file, with_columns ? *with_columns : encoders[input.size() % 2], 1, 2);
  data.reading().lines();
  std::vector<Sample> samples;
  for (const int64_t index : {int64_t{0}, data.size() - 1}) {
    for (const Sample& sample : data.at(index)) {
      require(sample.labelled() > 0 && sample.size() <= data.longest(), "a sample has labels, and fits");
      require(std::ranges::min(sample.tokens) >= 0 && std::ranges::max(sample.tokens) < vocab,
              "tokens are in the vocabulary");
      require(data.encoder().spell(sample.tokens).size() == sample.tokens.size(), "each token is spelt");
      samples.push_back(sample);
    }
  }
  fill_batches(samples, {data.longest(), 2}, 2);
}

}  // namespace ck::fuzz
