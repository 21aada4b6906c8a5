// What people do to a real graph: tap a hidden state, and steer it with a vector from a file of their own.
#include <algorithm>
#include <cmath>

#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"
#include "ir/graph_json.hpp"
#include "model/model.hpp"

namespace ck::test {
namespace {

/// The last layer's result is an output, and so is its sum with twice a vector, which the head then gets.
class SteeredModel {
 public:
  static constexpr const char* tapped = "layers.1.mlp_residual";

  SteeredModel() : graph(open_model(fixture("models/llama")).graph) {
    Buffer& state = *std::ranges::find(graph.buffers, tapped, &Buffer::name);
    state.role = Role::output;
    const std::vector<Axis> shape = state.shape;
    graph.buffers.push_back({.name = "steered", .role = Role::output, .shape = shape});
    graph.buffers.push_back({.name = "direction",
                             .role = Role::weight,
                             .shape = {shape[1]},
                             .source = Source{.tensor = "v", .file = vector_file}});
    const auto reader = std::ranges::find(graph.nodes, "last_rows", &Node::name);
    reader->bindings[0].buffer = "steered";
    graph.nodes.insert(reader, {.name = "steer",
                                .op = "add_vector",
                                .bindings = {{"input", tapped}, {"vector", "direction"}, {"out", "steered"}},
                                .attrs = {{"factor", 2.0}}});
    write_graph(graph, file);

    for (int64_t i = 0; i < graph.dimensions.at("embed"); ++i)
      direction.push_back(std::sin(static_cast<float>(i)));
    write_tensors(vector_file, {{"v", tensor_of(direction, {1, std::ssize(direction)})}});
  }

  ByName<Tensor> outputs_of(const std::string& model) const {
    call_for_json({"ckrun", model, "--tokens=5,6,7", "--outputs", out});
    return read_tensors(out);
  }

  TempDir dir;
  std::string file = dir.path() / "graph.json";
  std::string vector_file = dir.path() / "steering.safetensors";
  std::string out = dir.path() / "out.safetensors";
  Graph graph;
  std::vector<float> direction;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(edited_graphs, SteeredModel)

BOOST_AUTO_TEST_CASE(the_outputs_for_a_prompt_are_those_of_transformers) {
  const ByName<Tensor> expected = read_tensors(fixture("models/llama/expected.safetensors"));
  const std::string ids = fmt::format("{}", fmt::join(values_of<int32_t>(expected.at("prompt")), ","));
  call_for_json({"ckrun", fixture("models/llama"), "--dtype=fp32", "--tokens", ids, "--outputs", out});
  BOOST_TEST(relative_rms(floats_of(read_tensors(out).at("logits")), floats_of(expected.at("logits"))) <
             1e-5);
}

BOOST_AUTO_TEST_CASE(a_text_has_the_ids_that_it_has_when_generating) {
  const std::string model = dir.path() / "model";
  fs::copy(fixture("models/llama"), model);
  dir.write("model/tokenizer.json", R"({"model": {"vocab": {"a": 0, "b": 1, "c": 2}, "merges": []}})");
  dir.write("model/chat_template.jinja", "c{{ messages[0].content }}c");
  const Json chat = call_for_json({"ckrun", model, "--prompt=ab", "--outputs", out});
  BOOST_TEST(ids_of(chat.at("prompt_tokens")) == (Ids{2, 0, 1, 2}));
  BOOST_TEST(read_tensors(out).at("logits").shape[0] == 4);
  const Json raw = call_for_json({"ckrun", model, "--prompt=ab", "--raw", "--outputs", out});
  BOOST_TEST(ids_of(raw.at("prompt_tokens")) == (Ids{0, 1}));
  BOOST_TEST(exits_with(1, "--system needs",
                        {"ckrun", model, "--prompt=a", "--raw", "--system=b", "--outputs", out}));
}

BOOST_AUTO_TEST_CASE(an_encoder_gives_its_hidden_state_and_the_vector_that_it_embeds) {
  const std::string model = fixture("encoders/bert");
  const Json result = call_for_json({"ckrun", model, "--prompt=the cat", "--outputs", out});
  const ByName<Tensor> outputs = read_tensors(out);
  BOOST_TEST(outputs.at("hidden").shape[0] == std::ssize(ids_of(result.at("prompt_tokens"))));
  BOOST_TEST(call({"ckrun", model, "--embed=-", "--outputs", out}, "the cat").code == 0);
  BOOST_TEST(floats_of(outputs.at("embeddings")) == floats_of(read_tensors(out).at("embeddings")));
}

BOOST_AUTO_TEST_CASE(a_vector_from_a_second_file_is_added_to_every_row) {
  const ByName<Tensor> outputs = outputs_of(file);
  std::vector<float> sums = floats_of(outputs.at(tapped));
  BOOST_TEST(sums.size() == 3 * direction.size());
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += 2 * direction[i % direction.size()];
  BOOST_TEST(floats_of(outputs.at("steered")) == sums);

  const std::vector<float> logits = floats_of(outputs.at("logits"));
  BOOST_TEST(relative_rms(logits, floats_of(outputs_of(fixture("models/llama")).at("logits"))) > 0.01);
  const auto last = std::span(logits).last(logits.size() / 3);
  const Json answer = call_for_json({"ckrun", file, "--tokens=5,6,7", "-n1"});
  BOOST_TEST(ids_of(answer.at("tokens")) == Ids{std::ranges::max_element(last) - last.begin()});
}

BOOST_AUTO_TEST_CASE(a_graph_and_its_second_file_move_together) {
  const std::vector<float> before = floats_of(outputs_of(file).at("logits"));
  const TempDir elsewhere;
  fs::copy(file, elsewhere.path());
  fs::rename(vector_file, elsewhere.path() / "steering.safetensors");
  BOOST_TEST(floats_of(outputs_of(elsewhere.path() / "graph.json").at("logits")) == before);
  BOOST_TEST(exits_with(1, "weight 'direction': " + vector_file, {"ckrun", file, "--tokens=1"}));
}

BOOST_AUTO_TEST_CASE(a_second_file_is_checked_and_is_not_overwritten) {
  BOOST_TEST(exits_with(1, "would overwrite", {"ckrun", file, "--tokens=1", "--outputs", vector_file}));
  write_tensors(vector_file, {{"v", tensor_of({1, 2}, {2})}});
  BOOST_TEST(exits_with(1, vector_file, {"ckrun", file, "--tokens=1"}));
}

BOOST_AUTO_TEST_CASE(the_gradient_of_the_vector_is_the_sum_over_the_rows) {
  const std::vector<Axis> rows{{"t"}, {"e"}};
  write_graph({.dimensions = {{"t", 2}, {"e", 2}},
               .buffers = {{.name = "x", .role = Role::input, .shape = rows},
                           {.name = "v", .role = Role::weight, .shape = {{"e"}}},
                           {.name = "y", .role = Role::output, .shape = rows}},
               .nodes = {{.name = "add",
                          .op = "add_vector",
                          .bindings = {{"input", "x"}, {"vector", "v"}, {"out", "y"}},
                          .attrs = {{"factor", 0.5}}}}},
              file);
  const std::string backward = dir.path() / "backward.json";
  BOOST_TEST(call({"ckgraph", "lower", file, "--mode=backward", "-o", backward}).code == 0);
  const Tensor d_y = tensor_of({1, 2, 3, 4}, {2, 2});
  write_tensors(vector_file, {{"x", d_y}, {"d_y", d_y}});
  call_for_json({"ckrun", backward, "--random-weights=1", "--inputs", vector_file, "--outputs", out});
  BOOST_TEST(floats_of(read_tensors(out).at("d_v")) == (std::vector<float>{2, 3}));
  BOOST_TEST(floats_of(read_tensors(out).at("d_x")) == floats_of(d_y));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
