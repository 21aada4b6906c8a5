#include <cmath>

#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "train/run/schedule.hpp"
#include "train/start/base_model.hpp"

namespace ck::test {
namespace {

std::vector<float> values_of(const Model& model, std::string_view name) {
  const Buffer& weight = BufferIndex(model.graph).at(name);
  const Shape shape = model.graph.shape_of(weight);
  std::vector<float> values(element_count(shape));
  model.weights->open(weight, shape)(0, shape[0], std::as_writable_bytes(std::span(values)).data());
  return values;
}

double moment(std::span<const float> values, int power) {
  double sum = 0;
  for (const float value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(start, TempDir)

BOOST_AUTO_TEST_CASE(new_weights_have_the_distributions_of_transformers) {
  const fs::path config =
      write("config.json", R"({"model_type": "gpt2", "n_embd": 128, "n_head": 2, "n_layer": 8,
      "vocab_size": 50, "initializer_range": 0.1})");
  const Model model = open_base_model(config, {}, 1).model;
  const std::vector<float> up = values_of(model, "layers.0.up.weight");
  BOOST_TEST(std::abs(moment(up, 1)) < 0.002);
  BOOST_TEST(std::abs(std::sqrt(moment(up, 2)) - 0.1) < 0.002);
  BOOST_TEST(std::abs(moment(up, 4) / std::pow(moment(up, 2), 2) - 3) < 0.1);
  for (const char* name : {"layers.3.down.weight", "layers.7.attention_out.weight"}) {
    BOOST_TEST(std::abs(std::sqrt(moment(values_of(model, name), 2)) - 0.025) < 0.001);
  }
  BOOST_TEST(moment(values_of(model, "final_norm.weight"), 1) == 1);
  BOOST_TEST(
      moment(values_of(model, "final_norm.bias"), 2) + moment(values_of(model, "layers.0.q.bias"), 2) == 0);
  BOOST_TEST((up != values_of(model, "layers.1.up.weight")));
  BOOST_TEST((up != values_of(open_base_model(config, {}, 2).model, "layers.0.up.weight")));
}

BOOST_AUTO_TEST_CASE(a_graph_file_starts_from_the_weights_that_its_config_would) {
  const fs::path config = write("model/config.json", R"({"model_type": "llama", "hidden_size": 16,
      "num_attention_heads": 2, "intermediate_size": 8, "num_hidden_layers": 1, "vocab_size": 50,
      "initializer_range": 0.5, "pad_token_id": 3})");
  Graph graph = open_model(config).graph;
  graph.checkpoint = config.parent_path();
  write_graph(graph, path() / "graph.json");
  const auto embedding = [](const fs::path& file) {
    return values_of(open_base_model(file, {.random_weights = 1}, 0).model, "embedding.weight");
  };
  const std::vector<float> values = embedding(path() / "graph.json");
  BOOST_TEST((values == embedding(config)));
  BOOST_TEST(std::abs(std::sqrt(moment(values, 2)) - 0.5) < 0.05);
  BOOST_TEST(moment(std::span(values).subspan(48, 16), 2) == 0);
}

BOOST_AUTO_TEST_CASE(the_schedule_is_that_of_transformers) {
  // From get_cosine_with_min_lr_schedule_with_warmup(optimizer with lr=2, 2, 7, min_lr=0.5).
  const double expected[] = {0, 1, 2, 1.8567627458, 1.4817627458, 1.0182372542, 0.64323725422};
  const Schedule schedule{.steps = 7, .warmup = 2, .peak = 2, .floor = 0.5};
  for (int step = 0; step < 7; ++step) BOOST_TEST(std::abs(schedule.rate(step) - expected[step]) < 1e-9);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
