// Adapters over wrappers, fused modules and the forms that GGUF files give weights.
#include "adapters.hpp"
#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"
#include "model/folder.hpp"

namespace ck::test {
namespace {

double error_over(const fs::path& base, const fs::path& adapter, const std::string& name, bool merged) {
  const ByName<Tensor> expected = read_tensors(adapter_fixture(name) / "expected.safetensors");
  Model model = open_model(base, {.dtype = DType::fp32, .adapter = adapter, .merge_adapter = merged});
  return relative_rms(logits_of(std::move(model), values_of<int32_t>(expected.at("prompt"))),
                      floats_of(expected.at("logits")));
}

fs::path gguf_under(const std::string& name) { return fs::path(base_of_fixture(name)) / "model.gguf"; }

void add_tensor(const AdapterCopy& copy, const std::string& name) {
  ByName<Tensor> tensors = read_tensors(copy.path() / files::adapter_weights);
  tensors["base_model.model." + name] = tensor_of({1}, {1, 1});
  write_tensors(copy.path() / files::adapter_weights, tensors);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(adapters_of_families)

BOOST_AUTO_TEST_CASE(the_converted_base_gives_the_logits_of_peft_too) {
  for (const std::string name :
       {"gemma3", "gemma4", "granite4", "granite4h", "lfm2", "phi3", "qwen3_5_attention"}) {
    for (const bool merged : {false, true})
      BOOST_TEST(error_over(gguf_under(name), adapter_fixture(name), name, merged) < 1e-4, name);
  }
}

BOOST_AUTO_TEST_CASE(the_text_model_may_have_any_of_its_names) {
  const std::string held = "base_model.model.model.language_model.";
  for (const std::string body : {"base_model.model.language_model.model.", "base_model.model.model."}) {
    const AdapterCopy copy("gemma3");
    ByName<Tensor> renamed;
    for (const auto& [name, tensor] : read_tensors(copy.path() / files::adapter_weights))
      renamed[name.starts_with(held) ? body + name.substr(held.size()) : name] = tensor;
    write_tensors(copy.path() / files::adapter_weights, renamed);
    for (const fs::path& base : {fs::path(base_of_fixture("gemma3")), gguf_under("gemma3")})
      BOOST_TEST(error_over(base, copy.path(), "gemma3", false) < 1e-4, body);
  }
}

BOOST_AUTO_TEST_CASE(keys_that_a_layer_never_makes_may_have_an_adapter) {
  const AdapterCopy copy("gemma4");
  const Graph graph = open_model(base_of_fixture("gemma4")).graph;
  const int layer = std::ranges::find(graph.nodes, "shared_attention", &Node::op)->layer;
  add_tensor(copy,
             "model.language_model.layers." + std::to_string(layer) + ".self_attn.k_proj.lora_A.weight");
  BOOST_TEST(error_over(base_of_fixture("gemma4"), copy.path(), "gemma4", false) < 1e-4);
}

BOOST_AUTO_TEST_CASE(what_cannot_be_followed_is_refused_by_name) {
  BOOST_TEST(fails_with("linear_attn.in_proj_qkv', which a GGUF file holds in another form",
                        [] { open_model(gguf_under("qwen3_5"), {.adapter = adapter_fixture("qwen3_5")}); }));
  const auto refuses = [](const char* base, const char* tensor, const char* cause) {
    const AdapterCopy copy("phi3");
    copy.set(R"({"target_modules": null})");
    write_tensors(copy.path() / files::adapter_weights, {});
    add_tensor(copy, tensor);
    return fails_with(cause, [&] { open_model(fixture("families") / base, {.adapter = copy.path()}); });
  };
  for (const char* base : {"qwen3_moe", "qwen3_moe_stacked", "qwen3_moe/model.gguf", "gpt_oss"})
    BOOST_TEST(refuses(base, "model.layers.1.mlp.experts.0.up_proj.lora_A.weight",
                       "the experts 'model.layers.1.mlp.experts'"));
  BOOST_TEST(refuses("lfm2", "model.layers.0.conv.conv.lora_A.weight", "no place for tensor"));
  BOOST_TEST(refuses("gemma3", "model.vision_tower.q_proj.lora_A.weight", "no tensor of the text model"));

  const AdapterCopy copy("phi3");
  copy.set(R"({"target_parameters": ["mlp.experts.down_proj"]})");
  BOOST_TEST(fails_with("target_parameters: this setting", [&] { open_model(copy.path()); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
