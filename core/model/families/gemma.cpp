#include "model/families/gemma.hpp"

#include <algorithm>
#include <cmath>

namespace ck::families::gemma {
namespace {

// The last of so many layers has full attention.
constexpr int64_t usual_period = 6;

void add_norms_and_scales(Decoder& decoder, double logit_cap) {
  decoder.embedding_scale = std::sqrt(static_cast<double>(decoder.hidden_size));
  decoder.logit_cap = logit_cap;
  for (Layer& layer : decoder.layers) {
    std::get<Attention>(layer.mixer).qk_norm = true;
    layer.norms = {.after_mixer = true, .after_feed_forward = true};
  }
}

}  // namespace

llama::Variant variant_of(const Json& config) {
  const bool bias = config.boolean_or("attention_bias", false);
  return {.default_vocab_size = 262144,
          .default_intermediate_size = 9216,
          .default_context_window = 131072,
          .default_hidden_size = 2304,
          .default_heads = 8,
          .default_kv_heads = 4,
          .default_head_dim = 256,
          .tied_by_default = true,
          .activation_key = "hidden_activation",
          .default_activation = "gelu_pytorch_tanh",
          .full_period = usual_period,
          .rope = std::nullopt,
          .attention = {.qkv_bias = bias, .out_bias = bias}};
}

Decoder read_variant(const Json& config, const llama::Variant& variant) {
  if (variant.sliding_window == 0 && variant.full_period != 1 && !config.find("layer_types"))
    config.reject("sliding_window is null, but there are sliding layers");
  Decoder decoder = llama::read_variant(config, variant);
  constexpr std::string_view cap = "final_logit_softcapping";
  add_norms_and_scales(decoder, config.find(cap) ? read_factor(config, cap, 1) : 0);
  if (std::ranges::count(config.members(), "pad_token_id", [](const auto& member) { return member.first; }) ==
      0)
    decoder.padding_id = 0;
  return decoder;
}

Decoder read_gguf_variant(gguf::Settings& settings, bool two_way) {
  Decoder decoder = settings.rms_decoder();
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer) {
    Attention attention = two_way ? settings.two_way_attention(layer) : settings.attention(layer);
    if (!settings.slides(layer, usual_period)) attention.window = 0;
    const Mlp mlp = settings.gated_mlp("gelu_tanh", layer);
    decoder.layers.push_back({attention, mlp});
  }
  add_norms_and_scales(decoder, settings.positive_or("final_logit_softcapping", 0));
  return decoder;
}

void write_gguf_variant(gguf::Description& out, std::string_view architecture) {
  out.start(architecture);
  out.set_sliding_layers(usual_period, usual_period - 1);
  out.set_rope(out.attention_that_slides(false), full_rope_keys);
  if (out.model.logit_cap != 0) out.set_number("final_logit_softcapping", out.model.logit_cap);
}

}  // namespace ck::families::gemma
