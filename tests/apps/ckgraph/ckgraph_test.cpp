#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

class Graphs {
 public:
  std::string path(std::string_view name) const { return dir.path() / name; }

  std::string write(std::string_view name, Words words) const {
    words.insert(words.begin(), "ckgraph");
    words.insert(words.end(), {"-o", path(name)});
    BOOST_TEST_REQUIRE(exits_with(0, "", words));
    return path(name);
  }

  std::string edit(const std::string& file, std::string_view from, std::string_view to) const {
    std::string text = content_of(file);
    return dir.write("edited.json", text.replace(text.find(from), from.size(), to));
  }

  /// The bytes of the logits file.
  std::string logits_of(const std::string& model, Words more = {}) const {
    more.insert(more.begin(),
                {"ckrun", model, "--tokens=1,2,3,4", "--backend=scalar", "--logits", path("logits")});
    call_for_json(more);
    return content_of(path("logits"));
  }

  TempDir dir;
};

Outcome check_schema(const Words& files) {
  Words words{"jsonschema", CKERNEL_SOURCE "/schemas/graph.schema.json"};
  for (const std::string& file : files) words.insert(words.end(), {"-i", file});
  return run(words);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(ckgraph, Graphs)

BOOST_AUTO_TEST_CASE(built_and_lowered_graphs_fit_the_schema_and_are_the_same_model) {
  Words files;
  for (const std::string family : {"gpt2", "llama3", "qwen2", "qwen3"}) {
    const std::string folder = fixture("models/" + family);
    const std::string graph = write(family, {"build", folder});
    for (const std::string& file : {graph, write(family + "-prefill", {"lower", graph, "--mode=prefill"}),
                                    write(family + "-decode", {"lower", graph, "--mode=decode"})}) {
      BOOST_TEST(exits_with(0, "", {"ckgraph", "check", file}));
      BOOST_TEST((logits_of(file) == logits_of(folder)), file);
      files.push_back(file);
    }
    files.push_back(write(family + "-backward", {"lower", graph, "--mode=backward"}));
    BOOST_TEST(exits_with(0, "", {"ckgraph", "check", files.back()}));
    BOOST_TEST(exits_with(2, "not a text model", {"ckrun", files.back(), "--tokens=1"}));
  }
  const Outcome valid = check_schema(files);
  BOOST_TEST(valid.code == 0, valid.err);
  BOOST_TEST(
      contains(check_schema({edit(files[0], R"("weight")", R"("wait")")}).err, "'wait' is not one of"));
}

// The first release wrote these files. Every later one must pass these two tests on them as they are.
BOOST_AUTO_TEST_CASE(stored_graphs_of_revision_1_give_the_logits_of_transformers) {
  for (const auto& [file, model] : {std::pair{"gpt2.json", "models/gpt2"},
                                    {"llama3-prefill.json", "models/llama3"},
                                    {"qwen2-decode.json", "models/qwen2"},
                                    {"gguf.json", "gguf/models/llama_k"}}) {
    const std::string graph = fixture("graph_2_1") / file;
    const ByName<Tensor> answers = read_tensors(fixture(model) / "expected.safetensors");
    call_for_json({"ckrun", graph, "--dtype=fp32",
                   fmt::format("--tokens={}", fmt::join(values_of<int32_t>(answers.at("prompt")), ",")),
                   "--logits", path("logits")});
    const std::vector<float> logits = floats_of(read_tensors(path("logits")).at("logits"));
    const std::span<const float> expected = values_of<float>(answers.at("logits"));
    BOOST_TEST(relative_rms(std::span(logits).last(expected.size()), expected) < 1e-4, file);
    BOOST_TEST(check_schema({graph}).code == 0, file);
  }
}

BOOST_AUTO_TEST_CASE(a_stored_backward_graph_of_revision_1_gives_the_gradients_of_a_new_one) {
  const Tensor prompt = read_tensors(fixture("models/qwen3/expected.safetensors")).at("prompt");
  const Tensor shares = tensor_of(std::vector<float>(prompt.shape[0], 1), prompt.shape);
  write_tensors(path("batch"), {{"tokens", prompt}, {"labels", prompt}, {"shares", shares}});
  const auto outputs_of = [&](const std::string& graph) {
    call_for_json({"ckrun", graph, "--inputs", path("batch"), "--outputs", path("outputs")});
    return read_tensors(path("outputs"));
  };
  const ByName<Tensor> stored = outputs_of(fixture("graph_2_1/qwen3-backward.json"));
  const ByName<Tensor> fresh =
      outputs_of(write("new.json", {"lower", fixture("models/qwen3"), "--mode=backward"}));
  BOOST_TEST((stored.contains("d_embedding.weight") && stored.size() == fresh.size()));
  for (const auto& [name, tensor] : fresh)
    BOOST_TEST(relative_rms(floats_of(stored.at(name)), floats_of(tensor)) < 1e-4, name);
}

BOOST_AUTO_TEST_CASE(editing_the_graph_equals_editing_the_config) {
  const std::string folder = fixture("models/llama");
  const std::string graph = write("graph.json", {"build", folder});
  const std::string edited = logits_of(edit(graph, R"("rope_theta": 1000.0)", R"("rope_theta": 5e1)"));
  BOOST_TEST((edited != logits_of(graph)));
  BOOST_TEST((edited == logits_of(edit(folder + "/config.json", "1000.0", "50"), {"--weights", folder})));
}

BOOST_AUTO_TEST_CASE(a_config_key_without_effect_gets_a_warning) {
  const std::string graph = write("graph.json", {"build", fixture("models/llama")});
  BOOST_TEST(call({"ckrun", graph, "--explain"}).err == "");
  const std::string edited = edit(graph, R"("vocab_size")", R"("sliding_window": 1, "vocab_size")");
  BOOST_TEST(exits_with(0, "config.sliding_window has no effect", {"ckrun", edited, "--explain"}));
}

BOOST_AUTO_TEST_CASE(a_bad_graph_is_named_with_its_node_and_cause) {
  const std::string graph = write("graph.json", {"build", fixture("models/llama")});
  const std::string bad = edit(graph, R"("op": "rope")", R"("op": "rop")");
  BOOST_TEST(exits_with(1, "edited.json: node 'layers.0.", {"ckgraph", "check", bad}));
  BOOST_TEST(exits_with(1, "unknown op 'rop'", {"ckrun", bad, "--tokens=1"}));
  BOOST_TEST(exits_with(2, "--mode", {"ckgraph", "lower", graph, "-o", path("out")}));
  BOOST_TEST(exits_with(2, "unknown command", {"ckgraph", "bild"}));
}

BOOST_AUTO_TEST_CASE(the_manuals_example_is_valid) {
  const std::string manual = content_of(CKERNEL_SOURCE "/docs/ir.md");
  const size_t start = manual.find('{', manual.find("```json"));
  const std::string file = dir.write("example.json", manual.substr(start, manual.find("```", start) - start));
  BOOST_TEST(exits_with(0, "", {"ckgraph", "check", file}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
