#include "model/config.hpp"

#include <cmath>

#include <fmt/core.h>

#include "helpers/testing.hpp"
#include "language/generation_config.hpp"

namespace ck::test {
namespace {

Decoder read(std::string_view family, std::string_view members = "") {
  const std::string text =
      fmt::format(R"({{"model_type": "{}"{}{}}})", family, members.empty() ? "" : ",", members);
  return read_config(Json::parse(text, "config.json"));
}

const Attention& first_attention(const Decoder& decoder) {
  return std::get<Attention>(decoder.layers.front().mixer);
}

Rope rope_of(const Decoder& decoder) { return *first_attention(decoder).rope; }

std::string sizes_of(const Decoder& d) {
  const Attention& attention = first_attention(d);
  const Mlp& mlp = std::get<Mlp>(d.layers.front().feed_forward);
  return fmt::format("vocab {} hidden {} mlp {} heads {}/{}x{} layers {} context {} eps {} {} {}",
                     d.vocab_size, d.hidden_size, mlp.width, attention.heads, attention.kv_heads,
                     attention.head_dim, d.layers.size(), d.context_window, d.norm.eps, mlp.activation,
                     d.tied_head ? "tied" : "untied");
}

/// The window of each of three layers, with 0 for none.
std::string windows_of(std::string_view family, std::string_view members) {
  const Decoder decoder = read(family, fmt::format(R"("num_hidden_layers": 3, {})", members));
  std::string windows;
  for (const Layer& layer : decoder.layers) {
    windows += fmt::format("{} ", std::get<Attention>(layer.mixer).window);
  }
  return windows;
}

struct Case {
  std::string_view family;
  std::string_view members;
  std::string_view expected;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(configs)

BOOST_AUTO_TEST_CASE(sizes_and_their_defaults_are_those_of_transformers) {
  const std::vector<Case> cases{
      {"gpt2", "",
       "vocab 50257 hidden 768 mlp 3072 heads 12/12x64 layers 12 context 1024 eps 1e-05 gelu_tanh tied"},
      {"llama", "",
       "vocab 32000 hidden 4096 mlp 11008 heads 32/32x128 layers 32 context 2048 eps 1e-06 silu untied"},
      {"mistral", "", "vocab 32000 hidden 4096 mlp 14336 heads 32/8x128 layers 32 context 131072 eps 1e-06"},
      {"qwen2", "", "vocab 151936 hidden 4096 mlp 22016 heads 32/32x128 layers 32 context 32768 eps 1e-06"},
      {"qwen2", R"("num_attention_heads": 64)", "heads 64/32x64"},
      {"qwen2", R"("num_attention_heads": 64, "num_key_value_heads": null)", "heads 64/64x64"},
      {"qwen3", R"("hidden_size": 2560)", "heads 32/32x128"},
      {"llama", R"("hidden_size": 2560, "head_dim": 128)", "heads 32/32x128"},
      {"llama", R"("hidden_size": 2560.0, "head_dim": null, "vocab_size": 1e4, "unknown": [])",
       "vocab 10000 hidden 2560 mlp 11008 heads 32/32x80"},
      {"gpt2", R"("hidden_size": 24, "n_inner": null, "add_cross_attention": false)", "hidden 24 mlp 96"},
  };
  for (const Case& c : cases) BOOST_TEST(contains(sizes_of(read(c.family, c.members)), c.expected));
}

BOOST_AUTO_TEST_CASE(windows_follow_each_familys_rule) {
  const std::vector<Case> cases{
      {"llama", R"("sliding_window": 5)", "0 0 0 "},
      {"mistral", R"("unknown": 1)", "4096 4096 4096 "},
      {"mistral", R"("sliding_window": null)", "0 0 0 "},
      {"mistral",
       R"("sliding_window": 5, "layer_types": ["full_attention", "sliding_attention", "full_attention"])",
       "0 5 0 "},
      {"qwen2", R"("sliding_window": 4096, "use_sliding_window": false, "max_window_layers": 0)", "0 0 0 "},
      {"qwen2", R"("sliding_window": 5, "use_sliding_window": true)", "0 0 0 "},
      {"qwen3", R"("sliding_window": 5, "use_sliding_window": true, "max_window_layers": 1)", "0 5 5 "},
  };
  for (const Case& c : cases) BOOST_TEST(windows_of(c.family, c.members) == c.expected);
}

BOOST_AUTO_TEST_CASE(every_layout_of_the_rope_settings_is_read) {
  BOOST_TEST((rope_of(read("llama", R"("rope_scaling": null)")) == Rope{10'000}));
  for (
      const char* members : {
          R"("rope_theta": 500, "rope_scaling": {"type": "linear", "factor": 2})",
          R"("rope_theta": 500, "rope_scaling": {"rope_type": "linear", "factor": 2})",
          R"("rope_theta": 1, "rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 5e2})",
          R"("rope_scaling": {}, "rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 500})",
          R"("rope_parameters": {"full_attention": {"rope_type": "linear", "factor": 2, "rope_theta": 500},
                                  "sliding_attention": {"rope_theta": 7}})",
      }) {
    BOOST_TEST((rope_of(read("qwen3", members)) == Rope{500, std::vector(64, 2.0)}), members);
  }
}

// The figures are what transformers' ROPE_INIT_FUNCTIONS give for a LlamaConfig with head_dim 12.
BOOST_AUTO_TEST_CASE(scaled_frequencies_match_transformers) {
  struct Scaling {
    std::string_view parameters;
    std::vector<double> frequencies;
    double magnitude;
  };
  const std::vector<Scaling> cases{
      {R"({"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 200})",
       {1, 0.2154434, 0.01226587, 0.00125, 0.0002693043, 5.801987e-05},
       1},
      {R"({"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 512})",
       {1, 0.1615826, 0.02320794, 0.0025, 0.0005386086, 0.0001160397},
       1.138629},
      {R"({"rope_type": "yarn", "factor": 4, "truncate": false, "beta_fast": 16, "beta_slow": 2, "mscale": 1.5, "mscale_all_dim": 0.5})",
       {1, 0.2154434, 0.04547906, 0.004261619, 0.0005386086, 0.0001160397},
       1.129643},
      {R"({"rope_type": "yarn", "factor": null, "original_max_position_embeddings": 256, "attention_factor": 1.25})",
       {1, 0.1526058, 0.01933995, 0.00125, 0.0002693043, 5.801987e-05},
       1.25},
  };
  for (const Scaling& c : cases) {
    const Rope rope =
        rope_of(read("llama", fmt::format(R"("head_dim": 12, "rope_parameters": {})", c.parameters)));
    BOOST_TEST(std::abs(rope.magnitude - c.magnitude) < 1e-6);
    for (int i = 0; i < 6; ++i) {
      const double frequency = std::pow(rope.theta, -i / 6.0) / rope.divisors.at(i);
      BOOST_TEST(std::abs(frequency / c.frequencies[i] - 1) < 1e-6, c.parameters << " at " << i);
    }
  }
}

BOOST_AUTO_TEST_CASE(what_is_wrong_or_not_implemented_is_refused_by_name) {
  const std::vector<Case> cases{
      {"gemma2", "",
       R"(config.json: model_type: "gemma2" is not supported; ckernel runs these: bert, gemma3,)"},
      {"mpnet", "", R"("mpnet" is not supported)"},
      {"t5", R"("is_encoder_decoder": true)", "an encoder-decoder model"},
      {"llama", R"("quantization_config": {"bits": 4})", "quantization_config: quantised"},
      {"llama", R"("quantization_config": {"quant_method": "awq"})", "fp8 or mxfp4, not \"awq\""},
      {"llama", R"("quantization_config": {"quant_method": "fp8", "weight_block_size": [0, 1]})",
       "weight_block_size"},
      {"llama", R"("is_causal": false)", "is_causal"},
      {"llama", R"("rope_interleaved": true)", "rope_interleaved"},
      {"llama", R"("hidden_act": "relu2")", R"(hidden_act: the activation "relu2")"},
      {"llama", R"("rope_scaling": {"type": "dynamic", "factor": 2})",
       R"(rope_scaling: RoPE of type "dynamic")"},
      {"llama", R"("rope_parameters": {"rope_type": "longrope"})", "short_factor"},
      {"llama", R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {"llama", R"("rope_parameters": {"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {"llama", R"("rope_scaling": {"factor": 2})", "no rope_type"},
      {"llama", R"("rope_scaling": {"type": "linear", "factor": 0})", "rope_scaling.factor: must be above 0"},
      {"llama", R"("rope_scaling": {"type": "llama3", "factor": 8})", R"("low_freq_factor" is missing)"},
      {"llama", R"("rope_theta": 1, "rope_scaling": {"type": "yarn", "factor": 2})", "no usable frequencies"},
      {"llama", R"("rope_scaling": {"type": "linear", "factor": 2}, "rope_parameters": {"rope_theta": 9})",
       "would hide the rope_theta"},
      {"qwen2",
       R"("use_sliding_window": true, "rope_parameters": {"full_attention": {}, "sliding_attention": {"rope_theta": 7}})",
       "differs by layer type"},
      {"qwen2", R"("num_hidden_layers": 1, "layer_types": ["linear_attention"])", "layer_types[0]"},
      {"qwen2", R"("num_hidden_layers": 1, "layer_types": ["sliding_attention"])", "no sliding_window"},
      {"qwen2", R"("layer_types": [])", "0 entries for 32 layers"},
      {"llama", R"("num_key_value_heads": 5)", "does not divide"},
      {"llama", R"("num_attention_heads": 0)", "num_attention_heads: 0 is outside"},
      {"llama", R"("head_dim": 7)", "needs an even one"},
      {"llama", R"("num_hidden_layers": 1e9)", "outside the range 1 to 4096"},
      {"llama", R"("rms_norm_eps": -1)", "rms_norm_eps"},
      {"llama", R"("hidden_size": "64")", "expected a whole number"},
      {"gpt2", R"("add_cross_attention": true)", "add_cross_attention"},
      {"gpt2", R"("n_head": 7)", "does not divide"},
  };
  for (const Case& c : cases) BOOST_TEST(fails_with(c.expected, [&] { read(c.family, c.members); }));
}

BOOST_AUTO_TEST_CASE(generation_settings_come_from_all_three_files) {
  const TempDir dir;
  GenerationConfig config = load_generation_config(dir.path());
  BOOST_TEST((config.stop_ids.empty() && !config.bos_id && !config.do_sample && config.top_k == 50));

  dir.write("config.json", R"({"bos_token_id": 1, "eos_token_id": 7, "temperature": 0.5})");
  dir.write("tokenizer_config.json", R"({"eos_token": {"content": "</s>"}})");
  config = load_generation_config(dir.path());
  BOOST_TEST((config.temperature == 0.5 && config.eos_token == "</s>"));

  dir.write("generation_config.json",
            "\xEF\xBB\xBF{\r\n"
            R"("eos_token_id": [9, 2, 9], "do_sample": true, "top_p": 0.9, "top_k": -1, "min_p": null})");
  dir.write("tokenizer_config.json", R"({"eos_token": "<|end|>"})");
  config = load_generation_config(dir.path());
  BOOST_TEST(
      (config.stop_ids == std::vector{2, 7, 9} && config.bos_id == 1 && config.eos_token == "<|end|>"));
  BOOST_TEST((config.do_sample && config.temperature == 1 && config.top_p == 0.9 && config.top_k == 0));

  dir.write("generation_config.json", R"({"top_p": 2})");
  BOOST_TEST(fails_with("generation_config.json: top_p", [&] { load_generation_config(dir.path()); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
