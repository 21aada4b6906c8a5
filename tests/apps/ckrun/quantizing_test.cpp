#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"
#include "helpers/weights.hpp"
#include "model/model.hpp"

namespace ck::test {
namespace {

/// A checkpoint of random weights, whose rows are whole blocks of 256 or of 32, and a text for it.
struct WideModel {
  WideModel() {
    const fs::path config =
        folder.write("config.json", R"({"model_type": "llama", "hidden_size": 256, "head_dim": 32,
        "num_attention_heads": 2, "intermediate_size": 96, "num_hidden_layers": 1, "vocab_size": 482})");
    folder.write("tokenizer.json", content_of(fixture("tokenizers/llama3/tokenizer.json")));
    const Model model = open_model(config, {.random_weights = 1});
    ByName<Tensor> tensors;
    for (const Buffer& weight : model.graph.buffers) {
      if (!weight.source) continue;
      const Shape shape = model.graph.shape_of(weight);
      tensors[weight.source->tensor] = tensor_of(read_all(*model.weights, weight, shape, shape[0]), shape);
    }
    write_tensors(folder.path() / "model.safetensors", tensors);
  }

  double divergence(const char* dtype, const char* threads = "1") const {
    return call_for_json({"ckrun", folder.path(), "--perplexity", text, "--original", folder.path(),
                          "--dtype", dtype, "--threads", threads})
        .at("kl_divergence")
        .number();
  }

  TempDir folder;
  fs::path text = folder.write("text", "One 2 three, four 56 seven. Eight? Nine 10!");
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(ckrun_quantizing, WideModel)

BOOST_AUTO_TEST_CASE(a_mix_of_more_bits_is_closer_to_the_original_at_any_count_of_threads) {
  const double four_bits = divergence("q4_k_m");
  const double five_bits = divergence("Q5_K_M");
  const double six_bits = divergence("q6_k");
  BOOST_TEST(divergence("fp32") == 0);
  BOOST_TEST(six_bits > 0);
  BOOST_TEST(five_bits > six_bits);
  BOOST_TEST(four_bits > five_bits);
  BOOST_TEST(divergence("q4_0") > four_bits);
  BOOST_TEST(divergence("q4_k", "2") == four_bits);
}

BOOST_AUTO_TEST_CASE(the_choices_are_explained_and_wrong_ones_are_named) {
  const std::string explanation = call({"ckrun", folder.path(), "--dtype=q4_k_m", "--explain"}).out;
  BOOST_TEST(contains(explanation, "q4_k_m keeps it more precise"));
  BOOST_TEST(contains(explanation, "rows of 96 are not whole blocks of 256"));
  BOOST_TEST(exits_with(2, "q4_k_m, q5_k_m, q6_k", {"ckrun", folder.path(), "--dtype=q4_k_s"}));
  BOOST_TEST(
      exits_with(2, "--original needs --perplexity", {"ckrun", folder.path(), "--original", folder.path()}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
