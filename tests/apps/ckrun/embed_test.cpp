#include <algorithm>
#include <cmath>
#include <csignal>
#include <sstream>

#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

Words embed_with(const std::string& model, const std::string& file, const Words& options = {}) {
  Words words{"ckrun", fixture("encoders") / model, "--dtype=fp32", "--threads=2", "--embed", file};
  words.insert(words.end(), options.begin(), options.end());
  return words;
}

std::vector<Json> results_in(const Outcome& outcome) {
  std::vector<Json> results;
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) results.push_back(Json::parse(line, "output"));
  return results;
}

std::vector<float> numbers_in(const Outcome& outcome) {
  BOOST_TEST_REQUIRE(outcome.code == 0, outcome.err);
  std::vector<float> numbers;
  const auto add = [&](const Json& number) { numbers.push_back(static_cast<float>(number.number())); };
  for (const Json& result : results_in(outcome)) {
    if (const auto vector = result.find("embedding")) {
      std::ranges::for_each(vector->items(), add);
    } else if (const auto scores = result.find("scores")) {
      for (const auto& [label, score] : scores->members()) add(score);
    } else {
      add(result.at("score"));
    }
  }
  return numbers;
}

constexpr const char* three_texts = "the quick fox\n\nCafé dog\n";

}  // namespace

BOOST_AUTO_TEST_SUITE(embed)

BOOST_AUTO_TEST_CASE(vectors_and_scores_are_those_of_sentence_transformers) {
  for (const std::string model : {"bert", "bert_reranker", "bert_classifier"}) {
    const fs::path folder = fixture("encoders") / model;
    std::string lines;
    for (const Json& entry : Json::load(folder / "expected.json").at("inputs").items()) {
      if (entry.members().size() == 1) lines += entry.at("input").dump() + "\n";
    }
    const Outcome outcome = call(embed_with(model, "-", {"--embed-format=jsonl"}), lines);
    const std::vector<float> actual = numbers_in(outcome);
    const std::vector<float> expected =
        floats_of(read_tensors(folder / "expected.safetensors").at("results"));
    BOOST_TEST(std::ssize(results_in(outcome)) == std::ranges::count(lines, '\n'));
    for (size_t i = 0; i < actual.size(); ++i) BOOST_TEST(std::abs(actual[i] - expected.at(i)) < 1e-4, model);
    BOOST_TEST(contains(outcome.err, "lost the rest"));
    BOOST_TEST(
        std::ranges::any_of(results_in(outcome), [](const Json& r) { return r.at("cut").integer() > 0; }));
  }
}

BOOST_AUTO_TEST_CASE(each_line_has_a_result_however_the_file_was_saved) {
  const TempDir folder;
  const Outcome plain = call(embed_with("modernbert", folder.write("a.txt", three_texts)));
  BOOST_TEST(results_in(plain).size() == 3U);
  for (const char* saved : {"\uFEFFthe quick fox\r\n\r\nCafé dog\r\n", "the quick fox\n\nCafé dog"}) {
    BOOST_TEST(call(embed_with("modernbert", folder.write("b.txt", saved))).out == plain.out);
    BOOST_TEST(call(embed_with("modernbert", "-"), saved).out == plain.out);
  }
  BOOST_TEST(
      results_in(call(embed_with("bert", folder.write("c.txt", "GGUF is a format\n<html>\n")))).size() == 2U);
  BOOST_TEST(exits_with(1, "UTF-16", embed_with("bert", folder.write("d.txt", "\xFF\xFEtt"))));
  BOOST_TEST(exits_with(1, "CR alone", embed_with("bert", folder.write("e.txt", "a\rb\r"))));
  BOOST_TEST(
      exits_with(2, "--embed-format jsonl", embed_with("bert", folder.write("g.json", R"({"text": "a"})"))));
  BOOST_TEST(exits_with(1, "gzip", embed_with("bert", folder.write("f.txt", "\x1F\x8B\x08\x08text"))));
}

BOOST_AUTO_TEST_CASE(the_tensor_has_the_bits_of_the_lines_over_several_chunks) {
  const TempDir folder;
  std::string lines;
  for (int i = 0; i < 2100; ++i) lines += i % 3 == 0 ? "a\n" : i % 5 == 0 ? "the dog\n" : "fox\n";
  const Outcome printed = call(embed_with("bert", folder.write("a.txt", lines), {"--dimensions=2"}));
  BOOST_TEST(results_in(printed).back().at("index").integer() == 2099);
  const fs::path out = folder.path() / "out.safetensors";
  for (const std::string& text : {lines, std::string()}) {
    BOOST_TEST(call(embed_with("bert", "-", {"--dimensions=2", "--outputs", out}), text).code == 0);
    const Tensor tensor = read_tensors(out).at("embeddings");
    BOOST_TEST(tensor.shape == (Shape{text.empty() ? 0 : 2100, 2}));
    if (!text.empty()) BOOST_TEST(floats_of(tensor) == numbers_in(printed));
  }
}

BOOST_AUTO_TEST_CASE(a_pipe_is_answered_line_by_line_and_can_fill_a_tensor) {
  const TempDir folder;
  const std::string command =
      fmt::format("{}", fmt::join(embed_with("bert", "-"), "' '")).replace(0, 5, "'" + program("ckrun")) +
      "'";
  // The writer goes on only once it has the first answer.
  const std::string dialogue = fmt::format(
      "cd '{}' && mkfifo back && {{ echo dog; read answer < back; echo fox; }} | {} | "
      "{{ read first; echo > back; read second; echo \"$second\"; }}",
      folder.path().string(), command);
  BOOST_TEST(results_in(run({"/bin/sh", "-c", dialogue})).at(0).at("index").integer() == 1);
  const fs::path out = folder.path() / "out.safetensors";
  BOOST_TEST(
      run({"/bin/sh", "-c", fmt::format("echo dog | {} --outputs '{}'", command, out.string())}).code == 0);
  BOOST_TEST(read_tensors(out).at("embeddings").shape == (Shape{1, 32}));
}

BOOST_AUTO_TEST_CASE(an_error_is_valid_json_whatever_the_file_is_called) {
  const TempDir folder;
  const Outcome outcome = call(embed_with("bert", folder.write("caf\xE9.txt", "fo\xFFx\n")));
  BOOST_TEST(contains(results_in(outcome).at(0).at("error").string(), "caf\uFFFD.txt: line 1"));
}

BOOST_AUTO_TEST_CASE(a_bad_line_gets_an_error_in_its_place_and_no_tensor_is_written) {
  const TempDir folder;
  const fs::path file = folder.write("a.txt", "dog\nfo\xFFx\nfox\n");
  const Outcome outcome = call(embed_with("bert", file));
  const std::vector<Json> results = results_in(outcome);
  BOOST_TEST(outcome.code == 1);
  BOOST_TEST(contains(results.at(1).at("error").string(), "a.txt: line 2, column 3: not UTF-8"));
  BOOST_TEST(results.at(2).at("embedding").dump() ==
             results_in(call(embed_with("bert", "-"), "fox"))[0].at("embedding").dump());

  const fs::path out = folder.write("out.safetensors", "before");
  BOOST_TEST(exits_with(1, "line 2", embed_with("bert", file, {"--outputs", out})));
  const fs::path ids = folder.write("b.jsonl", "{\"tokens\": [1]}\n{\"tokens\": [99999]}\n");
  BOOST_TEST(exits_with(1, "line 2: token 99999", embed_with("bert", ids, {"--outputs", out})));
  BOOST_TEST(content_of(out) == "before");
  BOOST_TEST(exits_with(1, "would overwrite", embed_with("bert", file, {"--outputs", file})));
  BOOST_TEST(std::distance(fs::directory_iterator(folder.path()), {}) == 3);
}

BOOST_AUTO_TEST_CASE(ctrl_c_leaves_no_part_of_a_tensor) {
  const TempDir in;
  const TempDir out;
  std::string lines;
  for (int i = 0; i < 200'000; ++i) lines += "the quick fox\n";
  Words words = embed_with("bert", in.write("a.txt", lines), {"--outputs", out.path() / "out.safetensors"});
  words[0] = program("ckrun");
  BOOST_TEST(run_and_signal(words, SIGINT, [&] { return !fs::is_empty(out.path()); }).code == 130);
  BOOST_TEST(fs::is_empty(out.path()));
}

BOOST_AUTO_TEST_CASE(pairs_come_from_a_query_or_from_json) {
  const TempDir folder;
  const std::vector<float> expected =
      numbers_in(call(embed_with("bert_reranker", "-", {"--query=fox"}), "dog\n"));
  const Outcome outcome = call(embed_with("bert_reranker", folder.write("a.jsonl", R"(["fox", "dog"]

{"id": "é1", "query": "fox", "document": "dog"}
{"text": "fox", "text_pair": "dog"})")));
  BOOST_TEST(numbers_in(outcome) == std::vector(3, expected.at(0)));
  BOOST_TEST(results_in(outcome).at(1).at("id").string() == "é1");
  BOOST_TEST(numbers_in(call(embed_with("bert_reranker", "-", {"--query=fox", "--field=body"}),
                             R"({"body": "dog"})")) == expected);
  BOOST_TEST(contains(call(embed_with("bert_reranker", "-"), "fox\tdog\n").err, "needs --query"));
}

BOOST_AUTO_TEST_CASE(a_classifier_names_its_best_label) {
  const Json result = results_in(call(embed_with("bert_classifier", "-"), "dog\n")).at(0);
  BOOST_TEST(result.at("scores").at(result.at("label").string()).number() == result.at("score").number());
  for (const char* label : {"negative", "neutral", "positive"})
    BOOST_TEST(result.at("scores").at(label).number() <= result.at("score").number());
}

BOOST_AUTO_TEST_CASE(a_prompt_is_chosen_by_name_or_given) {
  const std::string expected = call(embed_with("bert", "-"), "query: dog").out;
  BOOST_TEST(call(embed_with("bert", "-", {"--prompt-name=query"}), "dog").out == expected);
  BOOST_TEST(call(embed_with("bert", "-", {"--prefix=query: "}), "dog").out == expected);
}

BOOST_AUTO_TEST_CASE(what_does_not_suit_the_model_is_refused) {
  BOOST_TEST(exits_with(2, "takes --embed", {"ckrun", fixture("encoders/bert"), "--prompt=dog"}));
  BOOST_TEST(exits_with(2, "is not an encoder", {"ckrun", fixture("models/llama"), "--embed=-"}));
  BOOST_TEST(exits_with(2, "--query needs --embed", {"ckrun", fixture("encoders/bert"), "--query=dog"}));
  BOOST_TEST(exits_with(2, "gives vectors", embed_with("bert", "-", {"--query=dog"})));
  BOOST_TEST(exits_with(2, "it has document, query", embed_with("bert", "-", {"--prompt-name=x"})));
  BOOST_TEST(exits_with(2, "1 to 64 tokens", embed_with("bert", "-", {"--max-length=65"})));
  BOOST_TEST(exits_with(2, "gives scores", embed_with("bert_reranker", "-", {"--dimensions=1"})));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
