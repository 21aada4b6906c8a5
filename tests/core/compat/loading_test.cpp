// Files in the dialect as models. The answers are those of transformers and PyTorch for the tiny models.
#include <boost/json/serialize.hpp>

#include "dialect.hpp"
#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

constexpr std::array<int32_t, 6> prompt{5, 17, 3, 99, 42, 8};

fs::path folder_of(const std::string& model) { return fixture("models/" + model); }
json::value graph_for(const std::string& model) { return OwnedGraph(config_in(folder_of(model))).written(); }

Model open(const json::value& graph, const ModelOptions& options = {}) {
  const TempDir dir;
  return open_model(save_json(dir, graph), options);
}

/// What building the graph writes to standard error.
std::string warnings_of(const json::value& graph, const fs::path& weights) {
  const TempDir dir;
  const Outcome outcome = call(
      {"ckgraph", "build", save_json(dir, graph), "--weights", weights, "-o", dir.path() / "native.json"});
  BOOST_TEST(outcome.code == 0, outcome.err);
  return outcome.err;
}

double error_against(const fs::path& folder, Model model) {
  const ByName<Tensor> reference = read_tensors(folder / "expected.safetensors");
  const std::span<const float> expected = values_of<float>(reference.at("logits"));
  const std::vector<float> actual = logits_of(std::move(model), values_of<int32_t>(reference.at("prompt")));
  return relative_rms(std::span(actual).last(expected.size()), expected);
}

/// A copy of a tiny model, with an edit to its config.
fs::path copy_of(const std::string& model, const TempDir& dir, const Edit& edit) {
  fs::copy(folder_of(model) / "model.safetensors", dir.path());
  dir.write("config.json", json::serialize(edited(load_json(folder_of(model) / "config.json"), edit)));
  return dir.path();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(loading)

BOOST_AUTO_TEST_CASE(the_checkpoint_supplies_what_the_file_cannot_say) {
  const char* const models[][2] = {
      {"llama", nullptr},
      {"llama_sharded", "say: an untied head\n"},
      {"llama3", "a head_dim of 14, RoPE scaling"},
      {"llama_yarn", "RoPE scaling"},
      {"llama_linear", "the activation relu"},
      {"mistral", "a sliding window of 11"},
      {"qwen2", "a sliding window of 7"},
      {"qwen3", "a head_dim of 18, QK-norm"},
  };
  for (const auto& [model, warning] : models) {
    BOOST_TEST_CONTEXT(model) {
      const fs::path folder = folder_of(model);
      const json::value graph = reordered(graph_for(model));
      BOOST_TEST((open(graph, {.weights = folder}).graph == open_model(folder).graph));
      BOOST_TEST(error_against(folder, open(graph, {.weights = folder, .dtype = DType::fp32})) < 1e-4);
      const std::string said = warnings_of(graph, folder);
      BOOST_TEST((warning == nullptr ? said.empty() : said.find(warning) != std::string::npos), said);
    }
  }
}

BOOST_AUTO_TEST_CASE(what_the_writers_leave_as_zero_comes_from_the_checkpoint) {
  const fs::path folder = folder_of("llama");
  for (const char* key : {"/config/rope_theta", "/config/vocab_size", "/config/context_window"}) {
    BOOST_TEST(
        (open(edited(graph_for("llama"), {key, "0"}), {.weights = folder}).graph == open_model(folder).graph),
        key);
  }
  BOOST_TEST(contains(warnings_of(edited(graph_for("llama"), {"/config/rope_theta", "0"}), folder),
                      "a rope_theta of 1000"));
  BOOST_TEST(fails_with("config.vocab_size is 0",
                        [] { open(edited(graph_for("llama"), {"/config/vocab_size", "0"})); }));
}

BOOST_AUTO_TEST_CASE(weights_without_a_config_and_gguf_files_serve_too) {
  const TempDir dir;
  fs::copy(folder_of("qwen3") / "model.safetensors", dir.path());
  BOOST_TEST(error_against(folder_of("qwen3"),
                           open(graph_for("qwen3"), {.weights = dir.path(), .dtype = DType::fp32})) < 1e-4);
  BOOST_TEST(contains(warnings_of(graph_for("qwen3"), dir.path()), "there is no config.json"));

  const fs::path file = fixture("gguf/models/qwen2/model.gguf");
  const Graph native = open_model(file).graph;
  const auto number = [&](const char* key) { return *as_number(native.config.at(key)); };
  const auto size = [&](const char* key) { return static_cast<int>(number(key)); };
  const OwnedGraph graph({size("num_layers"), size("hidden_size"), size("intermediate_size"),
                          size("num_attention_heads"), size("num_kv_heads"), 0, 0,
                          static_cast<float>(number("rms_norm_eps")),
                          static_cast<float>(number("rope_theta"))});
  BOOST_TEST((open(graph.written(), {.weights = file}).graph == native));
}

BOOST_AUTO_TEST_CASE(edits_of_the_config_change_the_model) {
  const std::pair<Edit, Edit> edits[] = {
      {{"/config/rms_norm_eps", "0.25"}, {"/rms_norm_eps", "0.25"}},
      {{"/config/rope_theta", "30"}, {"/rope_parameters/rope_theta", "30"}},
  };
  const fs::path folder = folder_of("llama");
  for (const auto& [of_graph, of_config] : edits) {
    const TempDir dir;
    const json::value graph = edited(graph_for("llama"), of_graph);
    const std::vector<float> logits = logits_of(open(graph, {.weights = folder}), prompt);
    BOOST_TEST((logits == logits_of(open_model(copy_of("llama", dir, of_config)), prompt)));
    BOOST_TEST((logits != logits_of(open_model(folder), prompt)));
    BOOST_TEST(contains(warnings_of(graph, folder), "though the checkpoint has"));
  }
  const json::value shorter = edited(graph_for("llama"), {"/config/context_window", "9"});
  BOOST_TEST(open(shorter, {.weights = folder}).graph.dimensions.at("context") == 9);
}

BOOST_AUTO_TEST_CASE(scaled_rope_follows_the_files_theta) {
  const TempDir dir;
  const json::value graph = edited(graph_for("llama_yarn"), {"/config/rope_theta", "3000"});
  const Graph expected =
      open_model(copy_of("llama_yarn", dir, {"/rope_parameters/rope_theta", "3000"})).graph;
  BOOST_TEST((open(graph, {.weights = folder_of("llama_yarn")}).graph.nodes == expected.nodes));
}

BOOST_AUTO_TEST_CASE(without_rope_positions_are_learned_or_absent) {
  const auto has_op = [](const Model& model, const char* op) {
    return std::ranges::count(model.graph.nodes, op, &Node::op);
  };
  const json::value learned = edited(graph_for("llama"), {"/config/rope_theta", "0"});
  const json::value neither = edited(learned, {"/meta/has_pos_emb", "false"});
  BOOST_TEST((has_op(open(learned), "embedding") == 2 && has_op(open(learned), "rope") == 0));
  BOOST_TEST(has_op(open(edited(neither, {"/buffers/1/condition", R"("rope_disabled")"})), "embedding") == 2);
  BOOST_TEST(std::isfinite(
      logits_of(open(edited(learned, {"/nodes/2", nullptr}), {.random_weights = 1}), prompt).back()));

  const TempDir dir;
  const ModelOptions weights{.weights = copy_of("llama", dir, {"/rope_theta", "1000"})};
  BOOST_TEST(
      (has_op(open(neither, weights), "embedding") == 1 && has_op(open(neither, weights), "rope") == 0));
  BOOST_TEST(fails_with("it needs 'pos_emb'", [&] { open(learned, weights); }));
}

BOOST_AUTO_TEST_CASE(random_weights_follow_the_files_dtypes) {
  const fs::path config = folder_of("llama") / "config.json";
  const ModelOptions options{.random_weights = 3, .dtype = DType::fp32};
  BOOST_TEST((logits_of(open(graph_for("llama"), options), prompt) ==
              logits_of(open_model(config, options), prompt)));

  const json::value graph = edited(graph_for("llama"), {"/buffers/22/dtype", R"("fp16")"});
  const Graph upgraded = open(graph).graph;
  const BufferIndex buffers(upgraded);
  BOOST_TEST((buffers.at("layers.1.q.weight").dtype == DType::fp16 &&
              buffers.at("layers.1.k.weight").dtype == DType::fp32));
  BOOST_TEST(
      contains(warnings_of(graph, folder_of("llama")), "'wq' is fp16, but weights are used as stored"));
}

BOOST_AUTO_TEST_CASE(any_other_edit_is_refused_by_name) {
  const std::pair<Edit, const char*> faults[] = {
      {{"/version", "3"}, "version: this release reads version 2"},
      {{"/config/head_dim", "8"}, "config.head_dim: unknown key"},
      {{"/config/num_layers", "3"}, "rmsnorm of layer 2 is missing"},
      {{"/config/num_layers", "1"}, "nodes[11]: it is in layer 1"},
      {{"/config/num_kv_heads", "4"}, "num_kv_heads 4 does not divide"},
      {{"/nodes", "[]"}, "rmsnorm of layer 0 is missing"},
      {{"/nodes/2", nullptr}, "nodes[2], attention of layer 0: the decoder has rope"},
      {{"/nodes/8/op", R"("geglu")"}, "nodes[8], geglu of layer 0"},
      {{"/nodes/8/kernel", R"("gelu_forward")"}, "its kernel must be swiglu_forward"},
      {{"/nodes/8/kernel_dtype", R"("int8")"}, "kernel_dtype int8"},
      {{"/nodes/8/condition", R"("decode_only")"}, "the condition \"decode_only\""},
      {{"/nodes/8/attrs", "{}"}, "nodes[8].attrs: unknown key"},
      {{"/nodes/17/bindings/1/buffer", R"("ln1_gamma")"}, "'gamma' must be bound to 'ln2_gamma'"},
      {{"/nodes/1/bindings/2", nullptr}, "'bq' must be bound once"},
      {{"/buffers/5", nullptr}, "buffer 'final_ln_weight' is missing"},
      {{"/buffers/6/name", R"("mine")"}, "buffer 'mine': the decoder has no use for it"},
      {{"/buffers/22/scope", R"("global")"}, "buffer 'wq': its scope must be layer"},
      {{"/buffers/22/dtype", R"("int4")"}, "buffer 'wq': int4 weights are not supported"},
      {{"/buffers/26/alias_of", R"("wk")"}, "buffer 'wv': it cannot alias 'wk'"},
      {{"/buffers/28/dtype", R"("q8_0")"}, "buffer 'q': only a weight can be q8_0"},
      {{"/buffers/41/shape/0/mult", "1"}, "buffer 'w1': its shape"},
  };
  const json::value graph = graph_for("llama");
  for (const auto& fault : faults)
    BOOST_TEST(fails_with(fault.second, [&] { open(edited(graph, fault.first)); }));
  BOOST_TEST(fails_with("config.hidden_size is 36, but the model in",
                        [&] { open(graph, {.weights = folder_of("mistral")}); }));
  BOOST_TEST(fails_with("is a gpt2 model", [&] { open(graph, {.weights = folder_of("gpt2")}); }));
  BOOST_TEST(
      (open(edited(graph, {"/nodes/8/kernel", R"("swiglu_forward_bf16")"})).graph == open(graph).graph));
}

BOOST_AUTO_TEST_CASE(a_backward_file_gives_the_gradients_of_pytorch) {
  const TempDir dir;
  const fs::path folder = folder_of("qwen2");
  const fs::path file = save_json(dir, OwnedGraph(config_in(folder)).written_backward());

  ByName<Tensor> inputs = read_tensors(fixture("training/batches.safetensors"));
  for (auto& [name, tensor] : inputs) {
    tensor.shape.erase(tensor.shape.begin());
    tensor.bytes.resize(byte_size(tensor.dtype, tensor.shape[0]));
  }
  const auto labels = as_span<int32_t>(inputs.at("labels").bytes);
  const auto labelled = static_cast<float>(std::ssize(labels) - std::ranges::count(labels, -1));
  inputs["shares"] = {DType::fp32, inputs.at("labels").shape, inputs.at("labels").bytes};
  for (size_t t = 0; t < labels.size(); ++t) {
    as_span<float>(inputs["shares"].bytes)[t] = labels[t] < 0 ? 0 : 1 / labelled;
    labels[t] = std::max(labels[t], 0);
  }
  write_tensors(dir.path() / "in", inputs);
  call_for_json(
      {"ckrun", file, "--weights", folder, "--inputs", dir.path() / "in", "--outputs", dir.path() / "out"});

  const ByName<Tensor> actual = read_tensors(dir.path() / "out");
  const ByName<Tensor> expected = read_tensors(fixture("training/qwen2.safetensors"));
  const Graph native = open_model(folder).graph;
  for (const Buffer& weight : native.buffers) {
    if (!weight.source) continue;
    BOOST_TEST(relative_rms(values_of<float>(actual.at("d_" + weight.name)),
                            values_of<float>(expected.at("d/" + weight.source->tensor))) < 1e-4,
               weight.name);
  }

  const fs::path data = dir.write("data.jsonl", R"({"input_ids": [5, 17, 3, 99, 42, 8]})");
  call_for_json({"cktrain", file, "--weights", folder, "--data", data, "--gradients", dir.path() / "theirs"});
  call_for_json({"cktrain", folder, "--data", data, "--gradients", dir.path() / "ours"});
  BOOST_TEST((content_of(dir.path() / "theirs") == content_of(dir.path() / "ours")));
}

BOOST_AUTO_TEST_CASE(the_commands_take_either_pass) {
  const OwnedGraph graph(config_in(folder_of("llama")));
  json::value last_layer_first = graph.written_backward();
  json::array& nodes = last_layer_first.at("nodes").as_array();
  std::rotate(nodes.begin(), nodes.begin() + 11, nodes.end());
  for (const json::value& pass : {graph.written(), graph.written_backward(), last_layer_first}) {
    const TempDir dir;
    const fs::path file = save_json(dir, pass);
    BOOST_TEST(contains(call({"ckgraph", "check", file}).out, "valid"));
    for (const char* mode : {"decode", "backward"})
      call_for_json({"ckgraph", "lower", file, "--mode", mode, "-o", dir.path() / "out"});
    const Json run =
        call_for_json({"ckrun", file, "--random-weights", "1", "--tokens", "1,2", "--max-tokens", "3"});
    BOOST_TEST(ids_of(run.at("tokens")).size() == 3);
    BOOST_TEST(exits_with(1, "--weights", {"ckrun", file, "--tokens", "1,2"}));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
