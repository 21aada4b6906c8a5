// Which files are fetched for an encoder.
#include "mock_hub.hpp"
#include "model/model.hpp"

namespace ck::test {
namespace {

struct HubWithEncoder : MockHub {
  HubWithEncoder() {
    const fs::path folder = fixture("encoders/embedding_gemma");
    files.clear();
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file()) files[entry.path().lexically_relative(folder)] = content_of(entry);
    }
    for (const char* copy : other_copies) files[copy] = copy;
  }

  static constexpr const char* other_copies[] = {"onnx/model.onnx", "pytorch_model.bin",
                                                 "2_Dense/pytorch_model.bin", "model.gguf"};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(files_of_an_encoder, HubWithEncoder)

BOOST_AUTO_TEST_CASE(its_modules_come_with_it_and_no_other_copy_of_its_weights) {
  const Graph local = open_model(fixture("encoders/embedding_gemma")).graph;
  for (const bool listed : {true, false}) {
    lists_files = listed;
    clear_cache();
    const Graph graph = open_model(tiny).graph;
    BOOST_TEST((graph.buffers == local.buffers && graph.nodes == local.nodes && graph.meta == local.meta));
    for (const char* copy : other_copies) BOOST_TEST(!fs::exists(snapshot() / copy), copy);
    server.take_requests();
    open_tiny();
    BOOST_TEST(server.take_requests().empty());
  }
}

BOOST_AUTO_TEST_CASE(a_cache_that_transformers_filled_gets_the_modules_that_it_lacks) {
  for (const char* file : {"config.json", "model.safetensors", "tokenizer.json"})
    cache_file(file, files[file]);
  BOOST_TEST((open_model(tiny).graph.nodes == open_model(fixture("encoders/embedding_gemma")).graph.nodes));
}

BOOST_AUTO_TEST_CASE(what_would_be_refused_is_refused_before_its_weights_come) {
  BOOST_TEST(fails_with("it is an encoder", [] { open_model(tiny, {.task = Task::generate}); }));
  files["1_Pooling/config.json"] = R"({"pooling_mode": "median"})";
  clear_cache();
  BOOST_TEST(fails_with("median", open_tiny));
  BOOST_TEST(!fs::exists(snapshot() / "model.safetensors"));
  BOOST_TEST(!fs::exists(snapshot() / "2_Dense/model.safetensors"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
