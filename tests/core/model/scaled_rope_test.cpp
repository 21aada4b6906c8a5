// The window of a model with scaled RoPE, and edits of what a graph's numbers were worked out from.
#include <algorithm>
#include <cmath>
#include <random>
#include <regex>

#include <fmt/core.h>

#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "model/config.hpp"
#include "model/gguf/architecture.hpp"
#include "model/model.hpp"
#include "support/notices.hpp"

namespace ck::test {
namespace {

class EditedGraphs {
 public:
  EditedGraphs() {
    set_notice_handlers(
        {.on_notice = [this](const std::string& line, Remedy /*remedy*/) { warnings += line; }});
  }
  EditedGraphs(const EditedGraphs&) = delete;
  EditedGraphs& operator=(const EditedGraphs&) = delete;
  ~EditedGraphs() { set_notice_handlers({}); }

  Graph reopened(const Graph& graph, const ModelOptions& options = {}) const {
    write_graph(graph, dir.path() / "graph.json");
    return open_model(dir.path() / "graph.json", options).graph;
  }

  /// The graph of the model's config.json with another theta.
  Graph from_config(std::string_view model, double theta) const {
    const std::string config = content_of(fixture("models") / model / "config.json");
    const std::string edited = std::regex_replace(config, std::regex(R"("rope_theta": [0-9.]+)"),
                                                  fmt::format(R"("rope_theta": {})", theta));
    return open_model(dir.write("config.json", edited), {.weights = fixture("models") / model}).graph;
  }

  TempDir dir;
  std::string warnings;
};

Graph with_theta(Graph graph, double theta) {
  graph.config["rope_theta"] = theta;
  return graph;
}

/// As the first release wrote it.
Graph without_records(Graph graph) {
  std::erase_if(graph.meta, [](const auto& entry) {
    return entry.first.starts_with("divisors_") || entry.first.starts_with("scales_");
  });
  return graph;
}

Value& divisors_in(Graph& graph) {
  return std::ranges::find(graph.nodes, "rope_table", &Node::op)->attrs.at("divisors");
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(scaled_rope, EditedGraphs)

BOOST_AUTO_TEST_CASE(scaling_extends_the_window_and_never_shortens_it) {
  const std::pair<std::string_view, int64_t> cases[] = {
      {R"("type": "yarn", "factor": 4, "original_max_position_embeddings": 32)", 128},
      {R"("type": "yarn", "factor": 4, "original_max_position_embeddings": 8)", 32},
      {R"("type": "yarn", "factor": 2.5)", 80},
      {R"("type": "yarn", "original_max_position_embeddings": 7)", 32},
      {R"("type": "linear", "factor": 2)", 64},
      {R"("type": "linear", "factor": 0.5)", 32},
      {R"("type": "linear", "factor": 1e30)", 2147483647},
      {R"("type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4)", 256},
      {R"("type": "default", "factor": 8)", 32},
  };
  for (const auto& [scaling, window] : cases) {
    const std::string config = fmt::format(
        R"({{"model_type": "qwen2", "max_position_embeddings": 32, "rope_scaling": {{{}}}}})", scaling);
    BOOST_TEST(read_config(Json::parse(config, "config.json")).context_window == window, scaling);
  }
}

BOOST_AUTO_TEST_CASE(scaling_extends_the_window_of_a_gguf_file) {
  gguf::File yarn = gguf::File::read(fixture("gguf/models/qwen2/model.gguf"));
  yarn.metadata.entries.at("qwen2.context_length").bytes =
      yarn.metadata.at("qwen2.rope.scaling.original_context_length").bytes;
  BOOST_TEST(gguf::read_decoder(yarn).context_window == 2 * 64);
  const gguf::File linear = gguf::File::read(fixture("gguf/models/llama_v2/model.gguf"));
  BOOST_TEST(gguf::read_decoder(linear).context_window ==
             std::llround(2.5 * linear.metadata.at("llama.context_length").number()));
}

BOOST_AUTO_TEST_CASE(an_edit_of_theta_gives_the_graph_of_the_edited_config) {
  for (const char* model : {"llama3", "llama_yarn", "llama_linear"}) {
    const Graph built = open_model(fixture("models") / model).graph;
    Graph bare = built;
    bare.checkpoint.clear();
    for (const double theta : {7.0, 300.0, 1e6}) {
      BOOST_TEST_INFO_SCOPE(model << " at " << theta);
      const Graph expected = from_config(model, theta);
      BOOST_TEST((reopened(with_theta(built, theta)) == expected));
      BOOST_TEST((reopened(with_theta(bare, theta)).nodes == expected.nodes));
      BOOST_TEST((reopened(with_theta(reopened(with_theta(built, 2)), theta)) == expected));
      BOOST_TEST((reopened(with_theta(without_records(built), theta)) == expected));
      const ModelOptions weights{.weights = built.checkpoint};
      BOOST_TEST((reopened(with_theta(without_records(bare), theta), weights) == expected));
    }
  }
  BOOST_TEST(warnings == "");
}

BOOST_AUTO_TEST_CASE(a_stored_graph_of_revision_1_follows_an_edit_too) {
  const fs::path file = fixture("graph_2_1/llama3-prefill.json");
  Graph edited = reopened(with_theta(read_graph(Json::load(file), file), 40), {.without_weights = true});
  Graph expected = from_config("llama3", 40);
  BOOST_TEST((divisors_in(edited) == divisors_in(expected)));
  BOOST_TEST(warnings == "");
}

BOOST_AUTO_TEST_CASE(divisors_that_no_record_explains_are_kept_with_a_warning) {
  Graph own = open_model(fixture("models/llama3")).graph;
  divisors_in(own) = std::vector<double>{1, 2, 3, 4, 5, 6, 7};
  Graph orphan = without_records(open_model(fixture("models/llama3")).graph);
  orphan.checkpoint.clear();
  for (const Graph& graph : {own, orphan}) {
    warnings.clear();
    BOOST_TEST((reopened(with_theta(graph, 40)).nodes == graph.nodes));
    BOOST_TEST(contains(warnings, "graph.json: node 'rope_table': its divisors"));
  }
}

BOOST_AUTO_TEST_CASE(llama_3s_rule_is_recognised_in_a_gguf_files_divisors) {
  // The settings of tools/fixtures/make_gguf_fixtures.py.
  const RopeBlend blend{
      .kind = RopeBlend::Kind::llama3, .factor = 8, .original_context = 48, .many_turns = 4};
  Graph edited = reopened(with_theta(open_model(fixture("gguf/models/llama3/model.gguf")).graph, 9));
  BOOST_TEST(blend.explains(std::get<std::vector<double>>(divisors_in(edited)), 9));

  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    RopeBlend other = blend;
    other.factor = 2 << (random() % 5);
    other.original_context = 1024 << (random() % 5);
    const double theta = 1e5 * static_cast<double>(1 + random() % 20);
    std::vector<double> stored = other.divisors(theta, 32 << (random() % 2));
    for (double& divisor : stored) divisor = static_cast<float>(divisor);
    BOOST_TEST((recognise_llama3(stored, theta) == other));
  }
}

BOOST_AUTO_TEST_CASE(an_edit_that_the_numbers_cannot_follow_is_refused) {
  Decoder decoder = read_config(Json::load(fixture("models/llama3/config.json")));
  const auto rope = std::make_shared<const Rope>(Rope{5000, {1, 2, 3, 4, 5, 6, 7}});
  for (Layer& layer : decoder.layers) std::get<Attention>(layer.mixer).rope = rope;
  const Graph stored = build_graph(decoder);
  BOOST_TEST(!recognise_llama3(rope->divisors, 5000).has_value());
  BOOST_TEST((reopened(stored) == stored));
  BOOST_TEST(fails_with("were worked out for 5000", [&] { reopened(with_theta(stored, 40)); }));
  Rope yarn = blended_rope({.factor = 2, .original_context = 2048}, 1e4, 8);
  BOOST_TEST(fails_with("no usable frequencies", [&] { yarn.change_theta(1); }));

  const TempDir folder;
  folder.write("config.json",
               R"({"model_type": "gpt2", "n_layer": 2, "scale_attn_by_inverse_layer_idx": true})");
  Graph gpt2 = open_model(folder.path()).graph;
  gpt2.checkpoint = folder.path();
  gpt2.config["head_dim"] = gpt2.dimensions["head_dim"] = int64_t{32};
  for (const Graph& graph : {gpt2, without_records(gpt2)}) {
    BOOST_TEST(
        fails_with("the scale was worked out for 64", [&] { reopened(graph, {.random_weights = 1}); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
