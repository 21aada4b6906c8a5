#include <cmath>

#include "formats/safetensors.hpp"
#include "handles.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

Owned<ck_model> open_for(const std::string& name, int64_t task) {
  const ck_open_options options{.struct_size = sizeof options, .task = task};
  ck_graph* graph = nullptr;
  ok(ck_graph_open(fixture("encoders/" + name).c_str(), &options, &graph));
  return new_model({graph, ck_graph_free});
}

Owned<ck_encoder> new_encoder(const Owned<ck_model>& model) {
  ck_encoder* encoder = nullptr;
  ok(ck_encoder_new(model.get(), nullptr, &encoder));
  return {encoder, ck_encoder_free};
}

ck_text text_of(std::string_view text) { return {text.data(), text.size()}; }

/// The fixture's first results are sentence-transformers' for the same inputs.
void check_results(const ck_encoder_results& results, const std::string& name) {
  const ByName<Tensor> tensors = read_tensors(fixture("encoders/" + name + "/expected.safetensors"));
  const std::span<const float> expected = values_of<float>(tensors.at("results"));
  BOOST_TEST_REQUIRE(std::cmp_equal(results.width, tensors.at("results").shape[1]));
  for (size_t i = 0; i < results.count * results.width; ++i)
    BOOST_TEST(std::abs(results.values[i] - expected[i]) < 1e-4);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(encoders)

BOOST_AUTO_TEST_CASE(texts_and_pairs_get_the_results_of_sentence_transformers_after_the_model_is_freed) {
  const ck_encoder_results* results = nullptr;
  const Owned<ck_encoder> embedder = new_encoder(open_for("bert", CK_TASK_STATED));
  const std::array texts{text_of("The quick brown Fox jumps over the lazy dog."), ck_text{}};
  ok(ck_encoder_run(embedder.get(), texts.data(), nullptr, texts.size(), nullptr, &results));
  BOOST_TEST((results->count == 2 && results->token_counts[1] == 2 && results->cut_counts[0] == 0));
  check_results(*results, "bert");

  const Owned<ck_encoder> reranker = new_encoder(open_for("bert_reranker", CK_TASK_STATED));
  const ck_text query = text_of("What is the capital of France?");
  const ck_text document = text_of("Paris is a large city.");
  ok(ck_encoder_run(reranker.get(), &query, &document, 1, nullptr, &results));
  check_results(*results, "bert_reranker");
}

BOOST_AUTO_TEST_CASE(a_model_that_can_also_generate_does_so_unless_a_task_is_given) {
  BOOST_TEST(info_of(open_for("qwen3_embedder", 0), ck_model_describe).kind == CK_KIND_GENERATOR);
  BOOST_TEST(info_of(open_for("qwen3_embedder", CK_TASK_STATED), ck_model_describe).kind == CK_KIND_EMBEDDER);
  BOOST_TEST(fails_with("'task' is 4", [] { open_for("bert", 4); }));
  BOOST_TEST(fails_with("not an encoder", [] { new_encoder(open_for("qwen3_embedder", 0)); }));
}

BOOST_AUTO_TEST_CASE(an_encoder_stays_usable_after_bad_input_and_an_interruption) {
  const Owned<ck_encoder> encoder = new_encoder(open_for("bert", CK_TASK_STATED));
  std::array texts{text_of("The quick brown Fox jumps over the lazy dog."), text_of("\xff")};
  const ck_encoder_results* results = nullptr;
  const auto run = [&](size_t count) {
    return ck_encoder_run(encoder.get(), texts.data(), nullptr, count, nullptr, &results);
  };
  BOOST_TEST(refused(run(2), CK_ERROR_FAILED, "input 1: "));
  texts[1] = {nullptr, 1};
  BOOST_TEST(refused(run(2), CK_ERROR_ARGUMENT, "'data' is null"));

  const int stop = 1;
  const ck_monitor monitor{.struct_size = sizeof monitor, .stop = &stop};
  ok(ck_set_thread_monitor(&monitor));
  BOOST_TEST(run(1) == CK_ERROR_INTERRUPTED);
  ok(ck_set_thread_monitor(nullptr));
  ok(run(1));
  check_results(*results, "bert");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
