// The configs of LFM and of Granite with Mamba. The expected values are those of transformers' classes.
#include <fmt/core.h>

#include "helpers/testing.hpp"
#include "model/config.hpp"

namespace ck::test {
namespace {

Decoder hybrid_with(std::string_view type, std::string_view members) {
  return read_config(Json::parse(fmt::format(R"({{"model_type": "{}", {}}})", type, members), "config.json"));
}

/// A letter for each layer: convolution, Mamba, full or sliding attention.
std::string mixers_of(const Decoder& decoder) {
  std::string letters;
  for (const Layer& layer : decoder.layers) {
    if (const auto* attention = std::get_if<Attention>(&layer.mixer)) {
      letters += attention->window == 0 ? 'f' : 's';
    } else {
      letters += std::holds_alternative<Mamba2>(layer.mixer) ? 'm' : 'c';
    }
  }
  return letters;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(hybrid_configs)

BOOST_AUTO_TEST_CASE(layers_are_named_in_any_of_several_ways) {
  const auto three = [](const char* type, const char* members) {
    return mixers_of(hybrid_with(type, fmt::format(R"("num_hidden_layers": 3{})", members)));
  };
  BOOST_TEST(three("lfm2", "") == "fff");
  BOOST_TEST(three("lfm2", R"(, "full_attn_idxs": [])") == "ccc");
  BOOST_TEST(three("lfm2", R"(, "full_attn_idxs": [2, 5])") == "ccf");
  BOOST_TEST(three("lfm2", R"(, "full_attn_idxs": [2], "layer_types": ["full_attention", "conv", "conv"])") ==
             "fcc");
  BOOST_TEST(mixers_of(hybrid_with("lfm3", R"("num_hidden_layers": 9)")) == "ccfcscfcs");
  BOOST_TEST(three("granitemoehybrid", "") == "mmm");
  BOOST_TEST(three("granitemoehybrid", R"(, "layers_block_type": ["mamba", "attention", "mamba"])") == "mfm");
  BOOST_TEST(three("granitemoehybrid",
                   R"(, "layer_types": ["full_attention", "linear_attention", "mamba"])") == "fmm");
}

BOOST_AUTO_TEST_CASE(lfm2_derives_the_width_of_its_mlp) {
  const auto width = [](const char* members) {
    return std::get<Mlp>(hybrid_with("lfm2", members).layers.front().feed_forward).width;
  };
  // LFM2-350M, 700M and 1.2B.
  BOOST_TEST(width(R"("block_ff_dim": 6656)") == 4608);
  BOOST_TEST(width(R"("block_ff_dim": 10240)") == 6912);
  BOOST_TEST(width(R"("block_ff_dim": 12288, "intermediate_size": 5)") == 8192);
  BOOST_TEST(width(R"("intermediate_size": 10752, "block_auto_adjust_ff_dim": false)") == 10752);
  BOOST_TEST(width(R"("intermediate_size": 100, "block_ffn_dim_multiplier": null)") == 66);
}

BOOST_AUTO_TEST_CASE(mambas_step_may_have_no_upper_limit) {
  const auto limits = [](const char* value) {
    const Decoder decoder = hybrid_with("granitemoehybrid", fmt::format(R"("time_step_limit": {})", value));
    const auto& mamba = std::get<Mamba2>(decoder.layers.front().mixer);
    return fmt::format("{} {}", mamba.min_step, mamba.max_step);
  };
  BOOST_TEST(limits("null") == "0 0");
  BOOST_TEST(limits(R"([0.5, {"__float__": "Infinity"}])") == "0.5 0");
  BOOST_TEST(limits("[0, null]") == "0 0");
  BOOST_TEST(limits("[0, 1e308]") == "0 0");
  BOOST_TEST(limits("[0.25, 100]") == "0.25 100");
}

BOOST_AUTO_TEST_CASE(sizes_that_do_not_fit_are_refused) {
  const auto refuses = [](const char* type, const char* members, const char* cause) {
    BOOST_TEST(fails_with(cause, [&] { hybrid_with(type, members); }), members);
  };
  refuses("granitemoehybrid", R"("mamba_n_heads": 7)", "7 heads do not divide its 8192 columns");
  refuses("granitemoehybrid", R"("mamba_n_groups": 3)", "3 groups do not divide its 128 heads");
  refuses("granitemoehybrid", R"("mamba_d_head": 32)", "mamba_d_head: the other sizes give 64");
  refuses("granitemoehybrid", R"("mamba_expand": 16777216)", "the limit is");
  refuses("granitemoehybrid", R"("time_step_limit": [1])", "time_step_limit: expected two numbers");
  refuses("granitemoehybrid", R"("time_step_limit": [0, 0])", "must be above 0");
  refuses("granitemoehybrid", R"("num_hidden_layers": 1, "layers_block_type": ["mlp"])", "not supported");
  refuses("lfm2", R"("num_hidden_layers": 1, "layer_types": ["mamba"])", "not supported");
  refuses("lfm2", R"("conv_L_cache": 0)", "conv_L_cache");
  refuses("lfm2", R"("block_ffn_dim_multiplier": 1e30)", "no usable width");
  refuses("lfm3", R"("rope_parameters": {"rope_theta": 10})", "full_attention");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
