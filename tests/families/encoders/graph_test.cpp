// Each encoder's graph against transformers and sentence-transformers, on their token ids.
#include "fixtures.hpp"
#include "ir/graph_json.hpp"
#include "model/encoder_settings.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(encoder_graphs)

BOOST_AUTO_TEST_CASE(a_graph_file_gives_the_same_results_on_every_backend) {
  for_each_encoder([](const EncoderReference& reference) {
    const TempDir folder;
    const Graph graph = open_model(reference.folder).graph;
    write_graph(graph, folder.path() / "graph.json");
    const Model model = open_model(folder.path() / "graph.json", {.dtype = DType::fp32});
    BOOST_TEST(is_encoder(model.graph));
    BOOST_TEST((EncoderSettings::of(model.graph) == EncoderSettings::of(graph)));
    for (const std::string& backend : usable_backends())
      BOOST_TEST(reference.error_of(model, backend) < encoder_tolerance, backend);
  });
}

BOOST_AUTO_TEST_CASE(so_do_the_files_of_llama_cpps_converter) {
  int files = 0;
  for_each_encoder([&](const EncoderReference& reference) {
    if (!fs::exists(reference.folder / "model.gguf")) return;
    const Model model = open_model(reference.folder / "model.gguf", {.dtype = DType::fp32});
    const EncoderSettings settings = EncoderSettings::of(model.graph);
    BOOST_TEST(settings.labels == EncoderSettings::of(open_model(reference.folder).graph).labels);
    for (const std::string& backend : usable_backends())
      BOOST_TEST(reference.error_of(model, backend) < encoder_tolerance, backend);
    ++files;
  });
  BOOST_TEST(files == 9);
}

BOOST_AUTO_TEST_CASE(the_weights_as_stored_and_in_q8_0_stay_close) {
  for_each_encoder([](const EncoderReference& reference) {
    const std::span<const float> expected = values_of<float>(reference.tensors.at(names::hidden));
    for (const std::optional<DType> dtype : {std::optional<DType>(), std::optional(DType::q8_0)}) {
      const Tensor hidden = reference.run(open_model(reference.folder, {.dtype = dtype})).at(names::hidden);
      BOOST_TEST(relative_rms(values_of<float>(hidden).first(expected.size()), expected) < 0.05);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_classifier_that_lost_its_pooler_in_conversion_is_refused) {
  BOOST_TEST(fails_with("drops BERT's pooler",
                        [] { open_model(fixture("encoders/bert_reranker/no_pooler.gguf")); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
