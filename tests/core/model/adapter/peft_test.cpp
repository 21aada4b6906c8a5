// Adapters against PEFT. tools/fixtures/make_adapter_fixtures.py makes them and the answers.
#include <algorithm>
#include <random>

#include "adapters.hpp"
#include "formats/safetensors.hpp"
#include "ir/graph_json.hpp"
#include "model/folder.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

constexpr double fp32_tolerance = 1e-4;

/// The relative RMS error of the logits.
double error_from_peft(Model model, const std::string& name, const std::string& backend = "auto") {
  const ByName<Tensor> expected = read_tensors(adapter_fixture(name) / "expected.safetensors");
  return relative_rms(logits_of(std::move(model), values_of<int32_t>(expected.at("prompt")), backend),
                      floats_of(expected.at("logits")));
}

std::string ops_of_layer_0(const std::string& name) {
  const Model model = open_adapted(name, {.dtype = DType::fp32});
  const Engine engine(model.graph, nullptr, select_backends("scalar"));
  const Plan plan = engine.plan({{Mode::decode}, 1});
  std::string ops;
  for (const Node& node : plan.graph.nodes) {
    if (node.layer == 0 && node.op != "rope" && node.op != "rmsnorm") ops += node.op + " ";
  }
  return ops;
}

void edit_tensors(const AdapterCopy& copy, const std::function<void(ByName<Tensor>&)>& edit) {
  ByName<Tensor> tensors = read_tensors(copy.path() / files::adapter_weights);
  edit(tensors);
  write_tensors(copy.path() / files::adapter_weights, tensors);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(adapter_results)

BOOST_AUTO_TEST_CASE(each_adapter_gives_the_logits_of_peft_as_nodes_merged_and_from_a_saved_graph) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("adapters"))) {
    const std::string name = entry.path().filename();
    BOOST_TEST_INFO_SCOPE(name);
    const Model model = open_adapted(name, {.dtype = DType::fp32});
    for (const std::string& backend : usable_backends())
      BOOST_TEST(error_from_peft(model, name, backend) < fp32_tolerance, backend);
    BOOST_TEST(error_from_peft(open_adapted(name, {.merge_adapter = true}), name) < fp32_tolerance);

    const TempDir out;
    write_graph(open_adapted(name).graph, out.path() / "graph.json");
    const Model saved = open_model(out.path() / "graph.json", {.dtype = DType::fp32});
    BOOST_TEST((saved.graph == model.graph));
    BOOST_TEST(error_from_peft(saved, name) < fp32_tolerance);
  }
}

BOOST_AUTO_TEST_CASE(an_adapter_as_the_model_finds_its_base) {
  const AdapterCopy copy("patterns");
  for (const fs::path& name : {copy.path(), copy.path() / files::adapter_config})
    BOOST_TEST(error_from_peft(open_model(name, {.dtype = DType::fp32}), "patterns") < fp32_tolerance);
}

BOOST_AUTO_TEST_CASE(an_adapter_beside_weights_is_applied_however_they_are_named) {
  const fs::path folder = adapter_fixture("beside");
  const TempDir other;
  const fs::path config = other.write("tiny.json", content_of(folder / files::config));
  for (const Model& model :
       {open_model(folder), open_model(folder / files::config), open_model(folder, {.adapter = folder}),
        open_model(config, {.weights = folder})}) {
    BOOST_TEST(error_from_peft(model, "beside") < fp32_tolerance);
  }
}

BOOST_AUTO_TEST_CASE(a_quantised_base_keeps_the_adapter_wide_and_its_head_precise) {
  // The inputs of the base's products are rounded to int8, which is all that differs from the reference.
  for (const std::string name : {"gguf_llama", "gguf_gpt2", "gguf_qwen3"})
    BOOST_TEST(error_from_peft(open_adapted(name), name) < 0.03, name);

  const Graph quantised = open_adapted("gguf_llama", {.dtype = DType::q4_0}).graph;
  for (const Buffer& buffer : quantised.buffers) {
    if (reads_adapter(buffer)) BOOST_TEST((buffer.dtype == DType::fp32), buffer.name);
  }
  const AdapterCopy copy("gguf_llama");
  copy.set(R"({"target_modules": ["lm_head"], "modules_to_save": null})");
  write_tensors(copy.path() / files::adapter_weights,
                {{"base_model.model.lm_head.lora_A.weight", tensor_of(std::vector<float>(2 * 32), {2, 32})},
                 {"base_model.model.lm_head.lora_B.weight", tensor_of(std::vector<float>(53 * 2), {53, 2})}});
  const Graph graph = open_model(copy.path(), {.dtype = DType::q4_0}).graph;
  BOOST_TEST((BufferIndex(graph).at("head.weight").dtype == DType::q8_0));
}

BOOST_AUTO_TEST_CASE(the_base_is_still_fused) {
  BOOST_TEST(
      ops_of_layer_0("all_linear").starts_with("qkv_linear qkv_linear linear linear linear attention"));
  BOOST_TEST(ops_of_layer_0("all_linear").find("add") == std::string::npos);
  BOOST_TEST(ops_of_layer_0("beside") ==
             "qkv_linear linear linear attention linear gated_linear linear linear linear ");
}

BOOST_AUTO_TEST_CASE(any_choice_of_modules_gives_the_same_logits_as_nodes_and_merged) {
  std::minstd_rand random(5);
  const std::vector<int32_t> tokens{3, 100, 41, 7, 7};
  for (int trial = 0; trial < 12; ++trial) {
    const AdapterCopy copy(trial % 2 == 0 ? "all_linear" : "gpt2");
    copy.set(R"({"target_modules": null})");
    edit_tensors(copy, [&](ByName<Tensor>& tensors) {
      for (const auto& [name, tensor] : ByName<Tensor>(tensors)) {
        const size_t at = name.find(".lora_A.");
        if (at == std::string::npos || random() % 2 == 0) continue;
        tensors.erase(name);
        tensors.erase(name.substr(0, at) + ".lora_B.weight");
      }
    });
    BOOST_TEST(
        relative_rms(logits_of(open_model(copy.path(), {.dtype = DType::fp32}), tokens),
                     logits_of(open_model(copy.path(), {.merge_adapter = true}), tokens)) < fp32_tolerance,
        "trial " << trial);
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(adapter_refusals)

BOOST_AUTO_TEST_CASE(a_setting_that_is_not_followed_is_named) {
  const char* const faults[][2] = {
      {R"({"peft_type": "IA3"})", "peft_type: \"IA3\" is not supported"},
      {R"({"task_type": "SEQ_CLS"})", "task_type: \"SEQ_CLS\" is not supported"},
      {R"({"use_dora": true})", "adapter_config.json: use_dora: this setting is not supported"},
      {R"({"lora_bias": true})", "lora_bias: this setting"},
      {R"({"layer_replication": [[0, 2], [1, 2]]})", "layer_replication: this setting"},
      {R"({"alora_invocation_tokens": [1]})", "alora_invocation_tokens: this setting"},
      {R"({"trainable_token_indices": [0]})", "trainable_token_indices: this setting"},
      {R"({"a_later_invention": 0})", "a_later_invention: this setting"},
      {R"({"init_lora_weights": "pissa_niter_4"})", "init_lora_weights: \"pissa_niter_4\" is not supported"},
      {R"({"init_lora_weights": "OLoRA"})", "init_lora_weights"},
      {R"({"r": 0})", "r: 0 is outside"},
      {R"({"r": 3})", "lora_A.weight' has shape [2, 36], but the model needs [3, 36]"},
      {R"({"rank_pattern": {"(": 2}})", "the regular expression is not valid"},
      {R"({"alpha_pattern": {"(.*.*)*.*.*.*.*[!?]": 2}})", "a regular expression failed"},
      {R"({"target_modules": ["q_proj"]})", "k_proj.lora_A.weight', but its config does not target"},
      {R"({"exclude_modules": ".*up_proj"})", "up_proj.lora_A.weight', but its config does not target"},
      {R"({"target_modules": ".*proj|lm_head"})",
       "asks for tensor 'lm_head.lora_A.weight', which is missing"},
      {R"({"modules_to_save": ["norm"]})", "modules_to_save asks for tensor 'model.norm.weight'"},
      {R"({"base_model_name_or_path": null})", "it names no base model"},
      {R"({"base_model_name_or_path": "./gone"})", "base_model_name_or_path: there is no ./gone"},
  };
  for (const auto& fault : faults) {
    const AdapterCopy copy("all_linear");
    copy.set(fault[0]);
    BOOST_TEST(fails_with(fault[1], [&] { open_model(copy.path()); }));
  }
}

BOOST_AUTO_TEST_CASE(no_tensor_goes_unused) {
  const auto refuses = [](const char* name, const char* cause,
                          const std::function<void(ByName<Tensor>&)>& edit) {
    const AdapterCopy copy(name);
    edit_tensors(copy, edit);
    return fails_with(cause, [&] { open_model(copy.path()); });
  };
  const std::string head = "base_model.model.lm_head";
  BOOST_TEST(refuses("all_linear", "no place for tensor 'base_model.model.score.weight'",
                     [](auto& tensors) { tensors["base_model.model.score.weight"] = tensor_of({1}, {1}); }));
  BOOST_TEST(refuses("embedding", "asks for tensor 'lm_head.lora_B.weight'",
                     [&](auto& tensors) { tensors.erase(head + ".lora_B.weight"); }));
  BOOST_TEST(refuses("embedding", "differ, but are one weight", [&](auto& tensors) {
    tensors.at(head + ".base_layer.weight").bytes[0] ^= std::byte{1};
  }));
  BOOST_TEST(refuses("saved_embedding", "a vocabulary of 103 in place of 101, but no tensor 'lm_head.weight'",
                     [&](auto& tensors) {
                       tensors.erase(head + ".weight");
                       tensors.erase("base_model.model.model.embed_tokens.original_module.weight");
                     }));
  BOOST_TEST(fails_with("but the model needs", [] {
    open_model(fixture("models/mistral"), {.adapter = adapter_fixture("all_linear")});
  }));
}

BOOST_AUTO_TEST_CASE(a_model_takes_one_adapter) {
  const AdapterCopy copy("all_linear");
  const std::string other = adapter_fixture("all_linear");
  write_graph(open_model(copy.path()).graph, copy.path() / "graph.json");
  for (const fs::path& name : {copy.path(), copy.path() / "graph.json", adapter_fixture("beside")})
    BOOST_TEST(fails_with("only one adapter", [&] { open_model(name, {.adapter = other}); }));
  copy.set_base(copy.path());
  BOOST_TEST(fails_with("only one adapter", [&] { open_model(copy.path()); }));
}

BOOST_AUTO_TEST_CASE(what_is_no_adapter_or_takes_none_is_refused) {
  const std::string base = fixture("models/llama");
  BOOST_TEST(fails_with("this is not an adapter", [&] { open_model(base, {.adapter = base}); }));
  const AdapterCopy copy("all_linear");
  const Engine engine(open_model(base).graph, nullptr, select_backends("scalar"));
  write_graph(engine.plan({{Mode::decode}, 1}).graph, copy.path() / "decode.json");
  BOOST_TEST(fails_with("a lowered graph cannot take an adapter",
                        [&] { open_model(copy.path() / "decode.json", {.adapter = copy.path()}); }));
  fs::rename(copy.path() / files::adapter_weights, copy.path() / "adapter_model.bin");
  BOOST_TEST(fails_with("adapter_model.bin is a PyTorch pickle", [&] { open_model(copy.path()); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
