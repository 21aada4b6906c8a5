#include <algorithm>
#include <cmath>

#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"
#include "support/error.hpp"

namespace ck::test {
namespace {

std::string llama() { return fixture("models/llama"); }

/// A folder with a tokenizer that adds a start token, and a template that writes one. Its weights are random.
class ChatModel {
 public:
  static constexpr int64_t begin_of_text = 480;
  static constexpr int64_t end_of_turn = 481;

  ChatModel() {
    folder.write("config.json", R"({"model_type": "llama", "hidden_size": 24, "num_attention_heads": 2,
        "intermediate_size": 30, "num_hidden_layers": 1, "vocab_size": 482, "max_position_embeddings": 1000000,
        "eos_token_id": null})");
    folder.write("tokenizer_config.json", R"({"bos_token": "<|begin_of_text|>", "chat_template":
        "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}<|eot_id|>{% endfor %}"})");
    fs::copy(fixture("tokenizers/llama3/tokenizer.json"), folder.path());
  }

  Words command(const Words& more) const {
    Words words{"ckrun", folder.path(), "--random-weights=1"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
  Ids ids(const char* key, const Words& more) const { return ids_of(call_for_json(command(more)).at(key)); }

  TempDir folder;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(ckrun, ChatModel)

BOOST_AUTO_TEST_CASE(a_chat_has_one_start_token_and_typed_special_tokens_stay_text) {
  const Ids chat = ids("prompt_tokens", {"--prompt=a <|eot_id|> b", "--system=be brief", "-n0"});
  BOOST_TEST(std::ranges::count(chat, begin_of_text) == 1);
  BOOST_TEST(std::ranges::count(chat, end_of_turn) == 2);
  BOOST_TEST(
      (ids("prompt_tokens", {"--prompt=<|eot_id|>", "--raw", "-n0"}) == Ids{begin_of_text, end_of_turn}));
}

BOOST_AUTO_TEST_CASE(a_bad_byte_in_a_chat_is_placed_in_the_text_that_was_given) {
  BOOST_TEST(exits_with(1, "the prompt: line 1, column 4: not UTF-8", command({"--prompt=caf\xE9"})));
}

BOOST_AUTO_TEST_CASE(standard_input_is_a_prompt_however_it_was_saved) {
  const Json piped = call_for_json(command({"-n0"}), "\xEF\xBB\xBFhello\r\n");
  BOOST_TEST((ids_of(piped.at("prompt_tokens")) == ids("prompt_tokens", {"--prompt=hello", "-n0"})));
}

BOOST_AUTO_TEST_CASE(streamed_text_equals_the_whole) {
  const Words words = command({"--prompt=hi", "-n200", "--temperature=2", "--top-k=0", "--seed=3"});
  BOOST_TEST(call(words).out == std::string(call_for_json(words).at("text").string()) + "\n");
}

BOOST_AUTO_TEST_CASE(a_seed_fixes_the_sample_and_the_generation_config_gives_the_defaults) {
  const Ids greedy = ids("tokens", {"--tokens=1", "-n20"});
  const Ids sampled = ids("tokens", {"--tokens=1", "-n20", "--temperature=1.5", "--seed=1"});
  BOOST_TEST((sampled != greedy));
  BOOST_TEST((sampled != ids("tokens", {"--tokens=1", "-n20", "--temperature=1.5", "--seed=2"})));
  folder.write("generation_config.json", R"({"do_sample": true, "temperature": 1.5})");
  BOOST_TEST((ids("tokens", {"--tokens=1", "-n20", "--seed=1"}) == sampled));
  BOOST_TEST((ids("tokens", {"--tokens=1", "-n20", "--temperature=0"}) == greedy));
}

BOOST_AUTO_TEST_CASE(generation_ends_at_the_count_the_context_or_a_stop_token) {
  const auto ending = [&](const char* option) {
    const Json result = call_for_json(command({"--tokens=1,2,3", option}));
    return fmt::format("{} {}", result.at("finish_reason").string(), result.at("tokens").items().size());
  };
  BOOST_TEST(ending("--max-tokens=4") == "length 4");
  BOOST_TEST(ending("--max-tokens=1e1") == "length 10");
  BOOST_TEST(ending("--context=10") == "context 7");
  BOOST_TEST(ending("--context=3") == "context 0");
  const int64_t first = ids("tokens", {"--tokens=1,2,3", "-n1"}).front();
  folder.write("generation_config.json", fmt::format(R"({{"eos_token_id": [0, {}]}})", first));
  BOOST_TEST(ending("--max-tokens=4") == "stop 1");
}

BOOST_AUTO_TEST_CASE(ctrl_c_ends_the_text_cleanly) {
  Words words = command({"--prompt=hi", "--context=1000000", "--temperature=1", "--seed=1"});
  words.front() = program("ckrun");
  const Outcome outcome = run_and_interrupt(words);
  BOOST_TEST(outcome.code == 130);
  BOOST_TEST(outcome.out.ends_with('\n'));
}

BOOST_AUTO_TEST_CASE(logits_equal_the_outputs_of_the_same_graph) {
  const fs::path logits = folder.path() / "logits";
  const fs::path outputs = folder.path() / "outputs";
  const std::vector<int32_t> tokens{5, 6, 7};
  const auto bytes = std::as_bytes(std::span(tokens));
  write_tensors(folder.path() / "inputs", {{"tokens", {DType::int32, {3}, {bytes.begin(), bytes.end()}}}});
  call_for_json({"ckrun", llama(), "--tokens=5,6,7", "--logits", logits});
  call_for_json({"ckrun", llama(), "--inputs", folder.path() / "inputs", "--outputs", outputs});
  BOOST_TEST(describe(read_tensors(logits).at("logits").shape) == "[3, 101]");
  BOOST_TEST((read_tensors(logits).at("logits").bytes == read_tensors(outputs).at("logits").bytes));
}

BOOST_AUTO_TEST_CASE(perplexity_is_that_of_the_second_half_of_each_window) {
  const std::string text = "One 2 three, four 56 seven. Eight? Nine 10!";
  const Ids tokens = ids("prompt_tokens", {"--raw", "--prompt", text, "-n0"});
  const fs::path file = folder.path() / "logits";
  double surprise = 0;
  int scored = 0;
  for (size_t first = 0; first + 9 <= tokens.size(); first += 9) {
    std::string window = std::to_string(begin_of_text);
    for (size_t i = 1; i < 9; ++i) window += "," + std::to_string(tokens[first + i]);
    call_for_json(command({"--tokens", window, "--logits", file, "--backend=scalar"}));
    const Tensor logits = read_tensors(file).at("logits");
    for (size_t i = 4; i < 8; ++i, ++scored) {
      const std::span row = values_of<float>(logits).subspan(i * 482, 482);
      double total = 0;
      for (const double logit : row) total += std::exp(logit);
      surprise -= row[tokens[first + i + 1]] - std::log(total);
    }
  }
  const Json result =
      call_for_json(command({"--perplexity", folder.write("text", text), "--context=9", "--backend=scalar"}));
  BOOST_TEST_REQUIRE(scored > 4);
  BOOST_TEST(result.at("scored_tokens").integer() == scored);
  BOOST_TEST(result.at("perplexity").number() == std::exp(surprise / scored),
             boost::test_tools::tolerance(1e-6));
}

BOOST_AUTO_TEST_CASE(reports_name_the_kernels) {
  const std::string explanation = call({"ckrun", llama(), "--explain", "--backend=scalar"}).out;
  BOOST_TEST(contains(explanation, "fused qkv_linear on scalar.qkv_linear"));
  BOOST_TEST(contains(explanation, "# decode"));
  const Json result = call_for_json({"ckrun", llama(), "--tokens=1,2", "-n3", "--profile"});
  BOOST_TEST(result.at("profile").items().front().at("seconds").number() > 0);
  BOOST_TEST(contains(call({"ckrun", "--list-backends"}).out, "scalar.so"));
}

BOOST_AUTO_TEST_CASE(the_list_of_backends_in_json_has_lists_of_names) {
  const Json list = call_for_json({"ckrun", "--list-backends"});
  for (const Json& feature : list.at("features").items()) BOOST_TEST(!contains(feature.string(), " "));
  const std::vector<Json> backends = list.at("backends").items();
  const auto scalar =
      std::ranges::find(backends, "scalar", [](const Json& each) { return each.string_or("name", ""); });
  BOOST_TEST_REQUIRE((scalar != backends.end()));
  BOOST_TEST(scalar->at("kernels").items().front().at("dtypes").items().front().string() == "fp32");
}

BOOST_AUTO_TEST_CASE(the_list_of_backends_says_where_the_threads_run) {
  const ScopedEnv machine("HWLOC_SYNTHETIC", "core:1 pu:1024");
  BOOST_TEST(contains(call({"ckrun", "--list-backends"}).out, "Threads: 1, not bound\n"));
  const Json list = call_for_json({"ckrun", "--list-backends", "--threads=3"});
  BOOST_TEST(list.at("threads").number() == 3);
  BOOST_TEST(list.at("thread_groups").items().empty());
}

BOOST_AUTO_TEST_CASE(exit_codes_tell_the_kinds_of_failure_apart) {
  BOOST_TEST(exits_with(0, "", {"ckrun", "--help"}));
  BOOST_TEST(exits_with(1, "absent", {"ckrun", "absent", "--tokens=1"}));
  BOOST_TEST(exits_with(1, "tokenizer.json", {"ckrun", llama(), "--prompt=hi"}));
  BOOST_TEST(exits_with(1, "holds 101", {"ckrun", llama(), "--tokens=101"}));
  BOOST_TEST(exits_with(1, "has 3 tokens, but the context holds 2",
                        {"ckrun", llama(), "--tokens=1,2,3", "--context=2"}));
  BOOST_TEST(exits_with(1, "--random-weights", {"ckrun", folder.path(), "--tokens=1"}));
  BOOST_TEST(exits_with(2, "a MODEL is needed", {"ckrun"}));
  BOOST_TEST(exits_with(2, "--thread", {"ckrun", llama(), "--thread=1"}));
  BOOST_TEST(exits_with(2, "--tokens: expected a whole number", {"ckrun", llama(), "--tokens=1,x"}));
  BOOST_TEST(exits_with(2, "--top-p: expected a number from 0 to 1", {"ckrun", llama(), "--top-p=nan"}));
  BOOST_TEST(exits_with(2, "--weights: the value is empty", {"ckrun", llama(), "--weights", ""}));
  BOOST_TEST(exits_with(2, "--logits goes with a prompt", {"ckrun", llama(), "--logits=a", "--outputs=b"}));
  BOOST_TEST(exits_with(3, "no backend 'gpu' was found in", {"ckrun", llama(), "--backend=gpu"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
