// What is over a limit of docs/limits.md, or would not fit in memory, is refused with its cause.
// The limits of templates, GGUF files and tokenizers are tested with their parsers.
#include <bit>

#include <fmt/format.h>

#include "cktrain/training.hpp"

namespace ck::test {
namespace {

std::string list_of(std::string_view item, size_t count) {
  std::string list(item);
  for (const std::string next = "," + list; count > 1; --count) list += next;
  return list;
}

std::string members(std::string_view value, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) list += fmt::format("{}\"{}\":{}", i == 0 ? "" : ",", i, value);
  return list;
}

std::string with_length(const std::string& header) {
  const auto length = std::bit_cast<std::array<char, sizeof(uint64_t)>>(uint64_t{header.size()});
  return std::string(length.begin(), length.end()) + header;
}

struct Limits : Training {
  /// The rest of the file is a hole, which takes no space.
  std::string write_sparse(std::string_view name, std::string_view start, int64_t rest) const {
    const fs::path file = write(name, start);
    fs::resize_file(file, start.size() + rest);
    return file;
  }

  /// A later key overrides an earlier one.
  Words check_graph(std::string_view keys) const {
    constexpr auto empty = R"("version": 2, "revision": 1, "dimensions": [], "buffers": [], "nodes": [])";
    return {"ckgraph", "check", write("graph.json", fmt::format("{{{}, {}}}", empty, keys))};
  }

  std::string folder_with(std::string_view keys) const {
    constexpr auto small = R"("model_type": "llama", "num_hidden_layers": 1, "hidden_size": 8,
        "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 101)";
    return write("model/config.json", fmt::format("{{{}, {}}}", small, keys)).parent_path();
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(limits, Limits)

BOOST_AUTO_TEST_CASE(files_and_lines) {
  BOOST_TEST(exits_with(1, "over the limit of 100.0 MB",
                        {"ckgraph", "check", write_sparse("graph.json", "{", 100'000'000)}));
  BOOST_TEST(exits_with(1, "its values are over the limit of 6000000",
                        check_graph("\"notes\": [" + list_of("0", 6'000'000) + "]")));
  data = write_sparse("long.jsonl", "{\"", 32'000'000);
  BOOST_TEST(exits_with(1, "line 1: it is over the limit of 32.0 MB", command("out", {})));
  const std::string chat = folder_with(R"("vocab_size": 2000)");
  fs::copy(fixture("tokenizers/gpt2/tokenizer.json"), chat);
  BOOST_TEST(exits_with(1, "over the limit of 250.0 MB",
                        {"ckrun", chat, "--perplexity", write_sparse("text", "a", 250'000'000)}));
  BOOST_TEST(contains(call({"ckrun", chat}, list_of("a", 32'000'001)).err, "over the limit of 64.0 MB"));
}

BOOST_AUTO_TEST_CASE(graphs) {
  const std::string long_name = R"({"value": 1, "name": ")" + std::string(1025, 'a') + "\"}";
  const std::string axes = R"({"name": "a", "role": "input", "dtype": "fp32", "shape": [)" + list_of("0", 17);
  const std::vector<std::pair<std::string, const char*>> cases{
      {"\"nodes\": [" + list_of("0", 100'001) + "]", "nodes: its size of 100001"},
      {"\"buffers\": [" + list_of("0", 300'001) + "]", "buffers: its size of 300001"},
      {"\"dimensions\": [" + list_of("0", 10'001) + "]", "dimensions: its size of 10001"},
      {"\"meta\": {" + members("0", 10'001) + "}", "meta: its size of 10001"},
      {R"("config": {"a": [)" + list_of("1", 1025) + "]}", "config.a: its size of 1025"},
      {"\"buffers\": [" + axes + "]}]", "shape: its size of 17"},
      {"\"buffers\": [{\"name\": \"" + std::string(1025, 'a') + "\"}]", "name: its size of 1025"},
      {"\"dimensions\": [" + long_name + "]", "name: its size of 1025"},
      {R"("dimensions": [{"name": "a", "value": 2147483648}])", "outside the range 1 to 2147483647"}};
  for (const auto& [keys, cause] : cases) BOOST_TEST(exits_with(1, cause, check_graph(keys)));
}

BOOST_AUTO_TEST_CASE(configs_and_checkpoints) {
  for (const auto& [key, limit] : {std::pair{"num_hidden_layers", int64_t{4096}},
                                   {"vocab_size", 1 << 24},
                                   {"hidden_size", 1 << 24},
                                   {"intermediate_size", 1 << 24},
                                   {"num_attention_heads", 1 << 24},
                                   {"head_dim", 65'536},
                                   {"max_position_embeddings", INT32_MAX}}) {
    BOOST_TEST(exits_with(1, fmt::format("{}: {} is outside the range 1 to {}", key, limit + 1, limit),
                          {"ckrun", folder_with(fmt::format("\"{}\": {}", key, limit + 1)), "--tokens=1"}));
  }
  const Words run{"ckrun", folder_with(R"("vocab_size": 9)"), "--tokens=1"};
  const std::string tensors = "{" + members("0", 300'001) + "}";
  write("model/model.safetensors.index.json", "{\"weight_map\": " + tensors + "}");
  BOOST_TEST(exits_with(1, "weight_map: 300001 tensors are over the limit", run));
  write("model/model.safetensors", with_length(tensors));
  BOOST_TEST(exits_with(1, "model.safetensors: 300001 tensors are over the limit", run));
}

BOOST_AUTO_TEST_CASE(options) {
  for (const char* option : {"--threads=1025", "--batch=65537", "--accumulate=65537", "--lora=4097"})
    BOOST_TEST(exits_with(2, "from 1 to", command("out", {option})));
}

// Each needs terabytes, so no machine lets it start.
BOOST_AUTO_TEST_CASE(a_job_that_cannot_fit_says_what_it_needs) {
  const Words random{"--random-weights=1", "--dtype=fp32"};
  model = folder_with(R"("hidden_size": 65536, "vocab_size": 16777216)");
  // The embedding is only looked up, so it is not held.
  BOOST_TEST(exits_with(1, "the model needs 4.5 TB", Words{"ckrun", model, "--tokens=1"} + random));
  BOOST_TEST(exits_with(1, "training needs 35.", command("out", random)));

  model = folder_with(R"("max_position_embeddings": 2147483647, "num_hidden_layers": 1000)");
  for (const Words& words : {Words{"ckrun", model, "--tokens=1", "--context=2147483647"},
                             Words{"ckbench", "model", model, "--prompt=2147483647"}})
    BOOST_TEST(exits_with(1, "TB of KV cache", words + random));

  model = folder_with(R"("vocab_size": 16777216, "hidden_size": 2, "num_attention_heads": 1,
      "max_position_embeddings": 60000, "tie_word_embeddings": true)");
  const Words logits{"ckrun", model, "--tokens", list_of("1", 60'000), "--logits", path() / "logits"};
  BOOST_TEST(exits_with(1, "--logits needs 4.0 TB", logits + random));
  const std::string inputs = write_sparse("inputs", "", 8'000'000'000'000);
  BOOST_TEST(
      exits_with(1, "inputs needs 8.0 TB", {"ckrun", model, "--inputs", inputs, "--outputs", path() / "y"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
