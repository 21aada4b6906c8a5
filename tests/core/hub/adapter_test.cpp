// An adapter's repository as MODEL, and as the adapter of another.
#include <fmt/core.h>

#include "ir/graph_json.hpp"
#include "mock_hub.hpp"
#include "model/folder.hpp"
#include "model/model.hpp"

namespace ck::test {
namespace {

struct AdapterHub : MockHub {
  void publish_adapter(const std::string& base) {
    const fs::path folder = fixture("adapters/all_linear");
    std::string config = content_of(folder / files::adapter_config);
    const std::string_view named = "models/llama";
    files[files::adapter_config] = config.replace(config.find(named), named.size(), base);
    files[files::adapter_weights] = content_of(folder / files::adapter_weights);
  }

  const std::string llama = fs::canonical(fixture("models/llama"));
  const std::string pinned = fmt::format("{}@{}", tiny, first_commit);
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(adapters_on_the_hub, AdapterHub)

BOOST_AUTO_TEST_CASE(a_repository_with_an_adapter_runs_over_its_base_and_a_graph_pins_it) {
  files.clear();
  publish_adapter(llama);
  const Model model = open_model(tiny);
  BOOST_TEST(model.graph.adapter == pinned);
  BOOST_TEST(model.graph.checkpoint == llama);
  write_graph(model.graph, home.path() / "graph.json");
  requests();
  BOOST_TEST((open_model(home.path() / "graph.json").graph == model.graph));
  BOOST_TEST((open_model(llama, {.adapter = tiny}).graph == model.graph));
  BOOST_TEST(requests() == "");
}

BOOST_AUTO_TEST_CASE(the_named_base_comes_before_the_repositorys_own_weights) {
  publish("llama");
  publish_adapter(llama);
  BOOST_TEST(open_model(tiny).graph.checkpoint == llama);
  clear_cache();
  publish_adapter("");
  const Graph graph = open_model(tiny).graph;
  BOOST_TEST(graph.checkpoint == pinned);
  BOOST_TEST(graph.adapter == pinned);
}

BOOST_AUTO_TEST_CASE(a_local_adapter_fetches_its_base_at_its_revision) {
  publish("llama");
  const fs::path config =
      home.write("tuned/adapter_config.json", fmt::format(R"({{"peft_type": "LORA", "r": 2,
    "base_model_name_or_path": "org/tiny", "revision": "{}"}})",
                                                          first_commit));
  home.write("tuned/adapter_model.safetensors",
             content_of(fixture("adapters/all_linear") / files::adapter_weights));
  BOOST_TEST(open_model(config.parent_path()).graph.checkpoint == pinned);
  BOOST_TEST(contains(server.take_requests().front().path, first_commit));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
