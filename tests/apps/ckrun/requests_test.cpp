#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "generate/ngram_drafter.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

std::vector<Json> json_lines(const std::string& text) {
  std::vector<Json> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(Json::parse(line, "output"));
  return lines;
}

/// What must not depend on how a request was run.
std::string substance_of(const Json& result) {
  std::string text;
  for (const char* key : {"prompt_tokens", "tokens", "text", "finish_reason", "logprobs", "error"}) {
    if (const auto value = result.find(key)) text += value->dump();
  }
  return text;
}

/// A chat model with random weights, and a file of requests to it.
class Requesting {
 public:
  Requesting() {
    folder.write("config.json", R"({"model_type": "llama", "hidden_size": 32, "num_attention_heads": 2,
        "intermediate_size": 32, "num_hidden_layers": 1, "vocab_size": 482, "max_position_embeddings": 9000,
        "eos_token_id": null})");
    folder.write("tokenizer_config.json", R"({"chat_template":
        "{% for m in messages %}{{ m.role }}: {{ m.content }}<|eot_id|>{% endfor %}{{ ending }}"})");
    fs::copy(fixture("tokenizers/llama3/tokenizer.json"), folder.path());
  }

  Words command(const Words& more) const {
    Words words = model;
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
  Words on_file(std::string_view content, Words more = {}) const {
    more.push_back("--requests=" + folder.write("in.jsonl", content).string());
    return command(more);
  }
  std::vector<Json> answers(std::string_view content, const Words& more = {}) const {
    return json_lines(call(on_file(content, more)).out);
  }

  /// Of many lengths, greedy and sampled.
  static std::string mixed_requests(int count) {
    std::string lines;
    for (int i = 0; i < count; ++i) {
      lines += fmt::format(R"({{"prompt": "one two one two {0}", "max_tokens": {1}, "seed": {0}, )"
                           R"("temperature": {2}, "top_p": 0.9, "top_k": 2, "logprobs": true}})"
                           "\n",
                           i, (i * 37 + 60) % 70, i % 2);
    }
    return lines;
  }

  TempDir folder;
  Words model{"ckrun", folder.path(), "--random-weights=1", "--threads=1", "--backend=scalar"};
};

int64_t total_of(const std::vector<Json>& results, const char* key) {
  int64_t total = 0;
  for (const Json& result : results) total += result.at(key).integer();
  return total;
}

void check_same_substance(const std::vector<Json>& results, const std::vector<Json>& expected) {
  BOOST_TEST_REQUIRE(results.size() == expected.size());
  for (size_t i = 0; i < results.size(); ++i)
    BOOST_TEST(substance_of(results[i]) == substance_of(expected[i]));
}

/// The rows and the steps that n-gram drafts take to write `answer` after `tokens`.
std::pair<size_t, size_t> rows_and_steps(std::vector<TokenId> tokens, std::span<const TokenId> answer,
                                         int64_t batch) {
  NgramDrafter drafter;
  size_t rows = 0;
  size_t steps = 0;
  for (; !answer.empty(); ++steps) {
    std::array<TokenId, 7> room{};
    const size_t count = drafter.draft(tokens, room, DraftBudget(batch));
    rows += count + 1;
    for (size_t row = 0; row <= count && !answer.empty(); ++row) {
      tokens.push_back(answer.front());
      answer = answer.subspan(1);
      drafter.follow(tokens);
      if (row == count || room[row] != tokens.back()) break;
    }
  }
  return {rows, steps};
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(requests, Requesting)

BOOST_AUTO_TEST_CASE(log_probabilities_are_those_of_transformers) {
  for (const char* name : {"llama", "gpt2", "mistral"}) {
    BOOST_TEST_INFO_SCOPE(name);
    const fs::path path = fixture("models") / name;
    const ByName<Tensor> expected = read_tensors(path / "expected.safetensors");
    const auto ids = values_of<int32_t>(expected.at("prompt"));
    const auto logits = values_of<float>(expected.at("logits"));
    const size_t vocab = expected.at("logits").shape[1];
    const size_t first_row = ids.size() - logits.size() / vocab;
    const auto check = [&](const Json& logprob, size_t row, int64_t token) {
      const auto scores = logits.subspan((row - first_row) * vocab, vocab);
      double total = 0;
      for (const double logit : scores) total += std::exp(logit);
      BOOST_TEST(std::abs(logprob.number() - (scores[token] - std::log(total))) < 1e-4);
    };
    model = {"ckrun", path, "--dtype=fp32"};
    // The second comes after the first has left the prompt in the cache.
    const std::string line =
        fmt::format(R"({{"tokens": [{}], "max_tokens": 1, "logprobs": 3, "echo": true, "temperature": 5}})",
                    fmt::join(ids, ","));
    const std::vector<Json> results = answers(fmt::format("{0}\n{0}", line), {"--parallel=1"});
    BOOST_TEST_REQUIRE(results.size() == 2U);
    for (const Json& result : results) {
      const std::vector<Json> of_prompt = result.at("prompt_logprobs").items();
      BOOST_TEST_REQUIRE(of_prompt.size() == ids.size());
      BOOST_TEST(of_prompt.front().is_null());
      for (size_t i = first_row + 1; i < ids.size(); ++i) check(of_prompt[i], i - 1, ids[i]);
      check(result.at("logprobs").items().at(0), ids.size() - 1, ids_of(result.at("tokens")).at(0));
      std::vector<float> last(logits.last(vocab).begin(), logits.last(vocab).end());
      const std::vector<Json> top = result.at("top_logprobs").items().at(0).items();
      BOOST_TEST(top.size() == 3U);
      for (const Json& entry : top) {
        const auto best = std::ranges::max_element(last);
        BOOST_TEST(entry.at("token").integer() == best - last.begin());
        check(entry.at("logprob"), ids.size() - 1, best - last.begin());
        *best = -INFINITY;
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(neither_the_batch_nor_speculation_changes_a_result_or_the_order) {
  const std::string file = mixed_requests(12);
  const std::vector<Json> plain = answers(file, {"--parallel=1", "--speculate=off"});
  BOOST_TEST_REQUIRE(plain.size() == 12U);
  BOOST_TEST(total_of(plain, "drafted_tokens") == 0);
  check_same_substance(answers(file), plain);

  const std::vector<Json> ngrams = answers(file, {"--parallel=1"});
  check_same_substance(ngrams, plain);
  const std::vector<Json> drafted =
      answers(file, {"--parallel=2", "--speculate=off", "--draft", folder.path()});
  check_same_substance(drafted, plain);
  for (const std::vector<Json>& results : {ngrams, drafted}) {
    BOOST_TEST(total_of(results, "accepted_tokens") > 0);
    BOOST_TEST(total_of(results, "accepted_tokens") < total_of(results, "drafted_tokens"));
  }
  const Json alone = call_for_json(command({"--raw", "--prompt=one two one two 1", "-n27", "--seed=1",
                                            "--temperature=1", "--top-p=0.9", "--top-k=2", "--logprobs"}));
  BOOST_TEST(substance_of(alone) == substance_of(plain[1]));
}

BOOST_AUTO_TEST_CASE(ngram_drafts_follow_an_edited_copy_and_back_off_elsewhere) {
  std::mt19937 random(1);
  const auto words = [&] {
    std::vector<TokenId> text(600);
    for (TokenId& token : text) token = static_cast<TokenId>(random() % (1 + random() % 200));
    return text;
  };
  const std::vector<TokenId> text = words();
  std::vector<TokenId> edited = text;
  for (size_t i = 20; i < edited.size(); i += 40) edited[i] = 999;
  BOOST_TEST(rows_and_steps(text, edited, 1).second < 230U);
  BOOST_TEST(rows_and_steps(text, words(), 1).first < 615U);
  BOOST_TEST(rows_and_steps(text, edited, 16).first == 600U);
}

BOOST_AUTO_TEST_CASE(a_draft_of_another_vocabulary_is_refused) {
  const TempDir other;
  fs::copy(folder.path() / "config.json", other.path());
  fs::copy(fixture("tokenizers/gpt2/tokenizer.json"), other.path());
  BOOST_TEST(exits_with(1, "the draft has another vocabulary", command({"-pa", "--draft", other.path()})));
}

BOOST_AUTO_TEST_CASE(a_stop_string_is_cut_off_across_tokens_and_never_streamed) {
  const Words sampled{"--prompt=hi", "-n60", "--temperature=1", "--seed=3"};
  const std::string whole(call_for_json(command(sampled)).at("text").string());
  const auto is_ascii = [](char byte) { return byte > 0; };
  int tried = 0;
  for (size_t at = 10; at + 6 < whole.size() && tried < 3; ++at) {
    const std::string stop = whole.substr(at, 6);
    if (!std::ranges::all_of(stop, is_ascii)) continue;
    Words words = command(sampled);
    words.insert(words.end(), {"--stop=never to come", "--stop=" + stop});
    BOOST_TEST(call(words).out == whole.substr(0, whole.find(stop)) + "\n");
    BOOST_TEST(call_for_json(words).at("finish_reason").string() == "stop");
    ++tried;
  }
  BOOST_TEST(tried == 3);
  // Token 64 is "a". What is held back at the end is not lost.
  const char* held = R"({"prompt": "a", "stop": "aaaab", "logit_bias": {"64": 100}, "max_tokens": 3})";
  BOOST_TEST(answers(held).at(0).at("text").string() == "aaa");
}

BOOST_AUTO_TEST_CASE(a_newline_that_is_a_byte_token_stops_at_once) {
  fs::copy(fixture("tokenizers/llama2/tokenizer.json"), folder.path(), fs::copy_options::overwrite_existing);
  const int64_t newline =
      Json::load(folder.path() / "tokenizer.json").at("model").at("vocab").at("<0x0A>").integer();
  const Json result =
      answers(fmt::format(R"({{"tokens": [1], "stop": "\n", "logit_bias": {{"{}": 100}}}})", newline)).at(0);
  BOOST_TEST(ids_of(result.at("tokens")) == Ids{newline});
  BOOST_TEST(result.at("text").string().empty());
}

BOOST_AUTO_TEST_CASE(penalties_and_biases_reach_the_sampler) {
  const std::string start = R"({"tokens": [1], "max_tokens": 2, "logit_bias": {"5": 100, "6": 98.5})";
  BOOST_TEST((ids_of(answers(start + "}").at(0).at("tokens")) == Ids{5, 5}));
  const std::string penalized = start + R"(, "presence_penalty": 2, "frequency_penalty": 2})";
  BOOST_TEST((ids_of(answers(penalized).at(0).at("tokens")) == Ids{5, 6}));
}

BOOST_AUTO_TEST_CASE(a_bad_line_gives_an_error_and_the_rest_go_on) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"prompt": "a",})", ", column "},
      {"{\"prompt\": \"caf\xE9\"}", ", column 16: not UTF-8"},
      {"[1]", ": expected an object"},
      {"{}", ": a request needs exactly one of"},
      {R"({"tokens": []})", ": the prompt is empty"},
      {R"({"tokens": [482]})", ": "},
      {R"({"tokens": [1, 2, 3, 4, 5]})", ": the prompt has 5 tokens, but the context holds 4"},
      {R"({"prompt": "a", "n": 2})", ": n: this is not supported"},
      {R"({"prompt": "a", "response_format": {"type": "xml"}})", ": response_format.type: expected"},
      {R"({"prompt": "a", "max_new_tokens": 2})", R"(: max_new_tokens: this is not supported; use "max_)"},
      {R"({"prompt": "a", "top_p": 2})", ": top_p: 2 is outside"},
      {R"({"prompt": "a", "logit_bias": {"a": 1}})", ": logit_bias.a: the key is not a token id"},
      {R"({"prompt": "a", "logit_bias": {"482": 1}})", ": logit_bias has token 482"},
      {R"({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]})",
       ": messages[0].content[0]"}};
  std::string file;
  for (const auto& [line, cause] : cases)
    file +=
        "\xEF\xBB\xBF" + line + "\r\n \r\n" + R"({"tokens": [1], "id": 7, "n": 1, "tools": null})" + "\r\n";
  const Outcome outcome = call(on_file(file, {"--context=4", "-n2"}));
  BOOST_TEST(outcome.code == 1);
  const std::vector<Json> results = json_lines(outcome.out);
  BOOST_TEST_REQUIRE(results.size() == 2 * cases.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    const std::string expected = fmt::format("in.jsonl: line {}{}", 3 * i + 1, cases[i].second);
    BOOST_TEST(contains(results[2 * i].at("error").string(), expected));
    BOOST_TEST(results[2 * i + 1].at("tokens").items().size() == 2U);
  }
  BOOST_TEST(exits_with(0, "0 of 0 requests", on_file("\n")));
  BOOST_TEST(exits_with(1, "in.jsonl: it is UTF-16", on_file("\xFF\xFE{")));
  BOOST_TEST(exits_with(2, "--parallel needs --requests", command({"--parallel=2"})));
}

BOOST_AUTO_TEST_CASE(a_long_line_gets_the_context_that_it_needs) {
  const std::string file =
      fmt::format("{0}{{\"tokens\": [{1}]}}\n{0}", mixed_requests(1), fmt::join(Ids(4200, 1), ","));
  const std::vector<Json> results = answers(file, {"-n2"});
  BOOST_TEST(results.at(1).at("tokens").items().size() == 2U);
  BOOST_TEST(substance_of(results.at(0)) == substance_of(results.at(2)));
}

BOOST_AUTO_TEST_CASE(messages_go_through_the_template_from_either_kind_of_file) {
  const std::string chat = R"([{"role": "system", "content": "be brief"},)"
                           R"({"role": "user", "content": [{"type": "text", "text": "a <|eot_id|>"}]}])";
  const std::string expected =
      substance_of(call_for_json(command({"--system=be brief", "--prompt=a <|eot_id|>", "-n5"})));
  const std::string request = R"({"max_tokens": 5, "messages": )" + chat;
  BOOST_TEST(substance_of(call_for_json(command({"--messages", folder.write("a", chat), "-n5"}))) ==
             expected);
  BOOST_TEST(substance_of(call_for_json(command({"--messages", folder.write("a", request + "}")}))) ==
             expected);
  BOOST_TEST(substance_of(answers(request + "}").at(0)) == expected);
  const Json ended = answers(request + R"(, "chat_template_kwargs": {"ending": "a"}})").at(0);
  BOOST_TEST(ids_of(ended.at("prompt_tokens")).back() == 64);
}

BOOST_AUTO_TEST_CASE(a_schema_holds_every_kind_of_prompt_with_and_without_drafts) {
  const std::string schema =
      R"({"type": "array", "items": {"enum": ["aaaa", "bbbb"]}, "minItems": 9, "maxItems": 9})";
  const std::string option = "--schema=" + folder.write("schema.json", schema).string();
  const auto check = [](std::string_view text) {
    const std::vector<Json> items = Json::parse(text, "the answer").items();
    BOOST_TEST(items.size() == 9U);
    for (const Json& item : items) BOOST_TEST((item.string() == "aaaa" || item.string() == "bbbb"));
  };
  for (const char* prompt : {"--prompt=a", "--tokens=1,2"}) check(call(command({option, prompt})).out);
  const std::string file = R"({"prompt": "a", "temperature": 1, "seed": 1})"
                           "\n"
                           R"({"messages": [{"role": "user", "content": "a"}]})";
  const std::vector<Json> plain = answers(file, {option, "--speculate=off"});
  for (const Json& result : plain) check(result.at("content").string());
  const std::vector<Json> drafted = answers(file, {option, "--parallel=1"});
  check_same_substance(drafted, plain);
  BOOST_TEST(total_of(drafted, "accepted_tokens") > 0);
  const fs::path unenforced = folder.write("unique.json", R"({"uniqueItems": true})");
  BOOST_TEST(exits_with(1, "unique.json: uniqueItems", command({"-pa", "--schema", unenforced})));
}

BOOST_AUTO_TEST_CASE(a_prediction_is_drafted_and_does_not_change_the_answer) {
  const std::string start =
      R"({"prompt": "a", "temperature": 1, "seed": 1, "response_format": {"type": "json_schema",)"
      R"( "json_schema": {"schema": {"const": "one two three four five six seven"}}})";
  const Json plain = answers(start + "}").at(0);
  const Json predicted =
      answers(start + R"(, "prediction": {"content": )" + plain.at("text").dump() + "}}").at(0);
  BOOST_TEST(substance_of(predicted) == substance_of(plain));
  BOOST_TEST(predicted.at("accepted_prediction_tokens").integer() > 0);
}

BOOST_AUTO_TEST_CASE(ctrl_c_leaves_the_whole_lines_of_the_first_requests) {
  Words words = on_file(mixed_requests(5000));
  words.front() = program("ckrun");
  const Outcome outcome = run_and_interrupt(words);
  BOOST_TEST(outcome.code == 130);
  const std::vector<Json> results = json_lines(outcome.out);
  BOOST_TEST(contains(outcome.err, fmt::format("[{} of 5000 requests", results.size())));
  for (size_t i = 0; i < results.size(); ++i)
    BOOST_TEST(results[i].at("seed").integer() == static_cast<int64_t>(i));
}

#ifdef CKERNEL_MPIRUN
BOOST_AUTO_TEST_CASE(ranks_share_the_file_and_print_what_one_process_does) {
  const std::string file = "{}\n" + mixed_requests(140);
  const std::vector<Json> expected = answers(file);
  Words words = on_file(file);
  words.front() = program("ckrun");
  words.insert(words.begin(),
               {CKERNEL_MPIRUN, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"});
  const ScopedEnv layer("OMPI_MCA_pml", "ob1");
  const ScopedEnv transport("OMPI_MCA_btl", "tcp,self");
  const ScopedEnv data_interface("OMPI_MCA_btl_tcp_if_include", "lo");
  const ScopedEnv control_interface("OMPI_MCA_oob_tcp_if_include", "lo");
  const ScopedEnv no_remote_shell("OMPI_MCA_plm", "isolated");
  const Outcome outcome = run(words);
  BOOST_TEST(contains(outcome.err, "[141 of 141 requests, 1 with an error"));
  check_same_substance(json_lines(outcome.out), expected);
}
#endif

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
