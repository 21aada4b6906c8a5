#include <algorithm>
#include <cmath>
#include <list>

#include <boost/beast/core/detail/base64.hpp>

#include "encode/encoder.hpp"
#include "scripted_server.hpp"

namespace ck::test {
namespace {

struct EncoderServer : ScriptedServer {
  struct Loaded {
    explicit Loaded(std::string_view name)
        : model(open_model(fixture("encoders") / name)),
          language(model),
          engine(model.graph, model.weights, for_encoders(select_backends())),
          encoder(engine, 1) {}

    Model model;
    EncoderLanguage language;
    Engine engine;
    Encoder encoder;
  };

  Loaded& serve(const std::string& name) {
    models.push_back({.name = name, .encoder = &loaded.emplace_back(name).language});
    return loaded.back();
  }

  json::value encode(std::string_view path, std::string_view body) {
    http_api::Outcome outcome = http_api::route("POST", path, body, models);
    if (const auto* response = std::get_if<http_api::Response>(&outcome)) BOOST_FAIL(response->body);
    auto& exchange = *std::get<std::unique_ptr<http_api::EncoderExchange>>(outcome);
    std::next(loaded.begin(), static_cast<ptrdiff_t>(exchange.model) - 1)->encoder.run(exchange.job);
    return parsed(exchange.respond(exchange.job).body);
  }

  /// What the encoder gives with no route before it.
  static std::vector<float> direct(Loaded& model, const EncoderInput& input,
                                   const ResultOptions& options = {}) {
    EncoderJob job(model.language, {input}, options);
    model.encoder.run(job);
    return {job.results().begin(), job.results().end()};
  }

  std::list<Loaded> loaded;
};

std::vector<float> floats_at(const json::value& answer, std::string_view pointer) {
  std::vector<float> numbers;
  for (const json::value& number : answer.at_pointer(pointer).as_array())
    numbers.push_back(static_cast<float>(number.as_double()));
  return numbers;
}

std::string many_words() { return fmt::format("{}", fmt::join(std::vector<std::string>(2000, "a"), " ")); }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(encoders, EncoderServer)

BOOST_AUTO_TEST_CASE(vectors_come_in_the_order_of_their_texts_with_all_their_bits) {
  Loaded& bert = serve("bert");
  const json::value answer =
      encode("/v1/embeddings", R"({"model": "any", "input": ["a", "the longer one"]})");
  const std::vector<float> second = direct(bert, bert.language.text("the longer one"));
  BOOST_TEST(floats_at(answer, "/data/1/embedding") == second);
  BOOST_TEST(at(answer, "/data/1/index") == "1");
  BOOST_TEST(text_at(answer, "/model") == "bert");
  BOOST_TEST(
      at(answer, "/usage/prompt_tokens") ==
      std::to_string(bert.language.text("a").ids.size() + bert.language.text("the longer one").ids.size()));

  namespace base64 = boost::beast::detail::base64;
  std::string expected(base64::encoded_size(second.size() * 4), '\0');
  base64::encode(expected.data(), second.data(), second.size() * 4);
  BOOST_TEST(text_at(encode("/v1/embeddings", R"({"input": "the longer one", "encoding_format": "base64"})"),
                     "/data/0/embedding") == expected);
}

BOOST_AUTO_TEST_CASE(dimensions_and_prompts_are_the_encoders) {
  Loaded& model = serve("bert_modules");
  const std::string query = model.language.prompt_named("query");
  BOOST_TEST_REQUIRE(!query.empty());
  const std::vector<float> expected = direct(model, model.language.text("a", {query}), {.dimensions = 3});
  for (const std::string& member :
       {std::string(R"("prompt_name": "query")"), std::string(R"("input_type": "search_query")"),
        fmt::format(R"("prompt": "{}")", query)}) {
    BOOST_TEST(floats_at(encode("/v1/embeddings", with(R"({"input": "a", "dimensions": 3})", member)),
                         "/data/0/embedding") == expected);
  }
}

BOOST_AUTO_TEST_CASE(token_ids_must_be_the_models_own) {
  serve("bert");
  const std::string ids = at(ask("/tokenize", R"({"model": "bert", "prompt": "the one"})"), "/tokens");
  const std::string expected = at(encode("/v1/embeddings", R"({"input": "the one"})"), "/data");
  BOOST_TEST(at(encode("/v1/embeddings", fmt::format(R"({{"input": {}}})", ids)), "/data") == expected);
  BOOST_TEST(at(encode("/v1/embeddings", fmt::format(R"({{"input": [{}]}})", ids)), "/data") == expected);
  BOOST_TEST(contains(refusal("/v1/embeddings", R"({"input": [[40, 41, 42]]})"),
                      "check_embedding_ctx_length=False"));
}

BOOST_AUTO_TEST_CASE(a_cut_is_reported_or_refused) {
  const Loaded& bert = serve("bert");
  const std::string body = fmt::format(R"({{"input": ["a", "{}"]}})", many_words());
  const json::value answer = encode("/v1/embeddings", body);
  BOOST_TEST(at(answer, "/data/0/truncated_tokens") == "absent");
  BOOST_TEST(at(answer, "/data/1/truncated_tokens") == std::to_string(bert.language.text(many_words()).cut));
  BOOST_TEST(at(answer, "/usage/truncated_tokens") == at(answer, "/data/1/truncated_tokens"));
  BOOST_TEST(at(encode("/v1/embeddings", with(body, R"("truncate_prompt_tokens": 5)")),
                "/usage/total_tokens") == "8");
  BOOST_TEST(text_at(ask("/v1/embeddings", with(body, R"("truncate": false)"), 400), "/error/code") ==
             "context_length_exceeded");
}

BOOST_AUTO_TEST_CASE(documents_are_ranked_best_first) {
  Loaded& model = serve("bert_reranker");
  const std::vector<std::string> texts{"one", "the other one", "a third"};
  const std::string_view body =
      R"({"query": "which", "documents": ["one", {"text": "the other one", "id": 7}, "a third"]})";
  const json::value answer = encode("/v1/rerank", body);
  std::vector<float> scores;
  for (const json::value& result : answer.at("results").as_array()) {
    const std::string& text = texts.at(result.at("index").as_int64());
    scores.push_back(static_cast<float>(result.at("relevance_score").as_double()));
    BOOST_TEST(scores.back() == direct(model, model.language.pair("which", text))[0]);
    BOOST_TEST(text_at(result, "/document/text") == text);
  }
  BOOST_TEST(scores.size() == 3);
  BOOST_TEST(std::ranges::is_sorted(scores, std::greater()));

  const json::value best = encode("/v2/rerank", with(body, R"("top_n": 1, "return_documents": false)"));
  BOOST_TEST(at(best, "/results/0/index") == at(answer, "/results/0/index"));
  BOOST_TEST(at(best, "/results/0/document") == "absent");
  BOOST_TEST(at(best, "/results/1") == "absent");
  BOOST_TEST(at(ask("/rerank", R"({"query": "a", "documents": []})"), "/results") == "[]");
}

BOOST_AUTO_TEST_CASE(a_classifier_gives_labels_and_does_not_rank) {
  Loaded& model = serve("bert_classifier");
  const json::value answer = encode("/classify", R"({"input": ["one"]})");
  const std::vector<float> expected = direct(model, model.language.text("one"));
  BOOST_TEST(floats_at(answer, "/data/0/probs") == expected);
  BOOST_TEST(text_at(answer, "/data/0/label") ==
             model.language.labels().at(std::ranges::max_element(expected) - expected.begin()));
  BOOST_TEST(contains(refusal("/v1/rerank", R"({"query": "a", "documents": ["b"]})"), "cannot rank"));
}

BOOST_AUTO_TEST_CASE(each_route_finds_the_model_for_its_task) {
  serve("bert");
  serve("bert_reranker");
  BOOST_TEST(open("/v1/completions", R"({"prompt": "a", "model": "any"})")->model() == 0);
  BOOST_TEST(text_at(encode("/v1/rerank", R"({"query": "a", "documents": ["b"]})"), "/model") ==
             "bert_reranker");
  BOOST_TEST(text_at(ask("/v1/models"), "/data/1/task") == "embed");
  BOOST_TEST(refusal("/v1/embeddings", R"({"input": "a", "model": "tiny"})") ==
             "model: 'tiny' generates text, but this route needs a model that gives embeddings");
}

BOOST_AUTO_TEST_CASE(what_is_wrong_is_refused_at_its_place) {
  serve("bert");
  serve("bert_reranker");
  const std::string many = fmt::format("[{}]", fmt::join(std::vector<std::string>(2049, R"("a")"), ","));
  const auto place = [&](std::string_view path, std::string_view members) {
    return text_at(ask(path, with(R"({"input": "a", "query": "a", "documents": ["b"]})", members), 400),
                   "/error/param");
  };
  BOOST_TEST(place("/v1/embeddings", R"("input": [])") == "input");
  BOOST_TEST(place("/v1/embeddings", R"("input": ["a", null])") == "input[1]");
  BOOST_TEST(place("/v1/embeddings", R"("input": )" + many) == "input");
  BOOST_TEST(place("/v1/embeddings", R"("dimensions": 9999)") == "dimensions");
  BOOST_TEST(place("/v1/embeddings", R"("encoding_format": "int8")") == "encoding_format");
  BOOST_TEST(place("/v1/embeddings", R"("prompt_name": "none")") == "prompt_name");
  BOOST_TEST(place("/v1/rerank", R"("documents": )" + many) == "documents");
  BOOST_TEST(place("/v1/rerank", R"("documents": [{"title": "a"}])") == "documents[0]");
  BOOST_TEST(place("/v1/rerank", R"("top_n": -1)") == "top_n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
