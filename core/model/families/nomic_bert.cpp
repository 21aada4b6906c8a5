#include <array>
#include <utility>

#include "model/families/bert.hpp"

namespace ck::families::nomic_bert {
namespace {

constexpr double usual_theta = 1000;

// The names of the published checkpoints come first, and then those that transformers has in memory.
constexpr Part parts[] = {
    {"embedding_norm", "emb_ln", "token_embd_norm"},
    {"embedding_norm", "embeddings.LayerNorm"},
    {.name = "qkv", .safetensors = "encoder.layers.{}.attn.Wqkv", .gguf = "blk.{}.attn_qkv", .lora = true},
    {.name = "q", .safetensors = "layers.{}.self_attn.q_proj", .gguf = "blk.{}.attn_q", .lora = true},
    {.name = "k", .safetensors = "layers.{}.self_attn.k_proj", .gguf = "blk.{}.attn_k", .lora = true},
    {.name = "v", .safetensors = "layers.{}.self_attn.v_proj", .gguf = "blk.{}.attn_v", .lora = true},
    {.name = "attention_out",
     .safetensors = "encoder.layers.{}.attn.out_proj",
     .gguf = "blk.{}.attn_output",
     .lora = true},
    {.name = "attention_out", .safetensors = "layers.{}.self_attn.o_proj", .lora = true},
    {"attention_sum_norm", "encoder.layers.{}.norm1", "blk.{}.attn_output_norm"},
    {"attention_sum_norm", "layers.{}.post_attention_layernorm"},
    {.name = "gate", .safetensors = "encoder.layers.{}.mlp.fc12", .gguf = "blk.{}.ffn_gate", .lora = true},
    {.name = "gate", .safetensors = "layers.{}.mlp.gate_proj", .lora = true},
    {.name = "up", .safetensors = "encoder.layers.{}.mlp.fc11", .gguf = "blk.{}.ffn_up", .lora = true},
    {.name = "up", .safetensors = "layers.{}.mlp.up_proj", .lora = true},
    {.name = "down", .safetensors = "encoder.layers.{}.mlp.fc2", .gguf = "blk.{}.ffn_down", .lora = true},
    {.name = "down", .safetensors = "layers.{}.mlp.down_proj", .lora = true},
    {"mlp_sum_norm", "encoder.layers.{}.norm2", "blk.{}.layer_output_norm"},
    {"mlp_sum_norm", "layers.{}.post_mlp_layernorm"},
};

// Options of the code that the first checkpoints bring, and the one value of each that transformers computes.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> fixed_options{{
    {"activation_function", R"("swiglu")"},
    {"causal", "false"},
    {"mlp_fc1_bias", "false"},
    {"mlp_fc2_bias", "false"},
    {"moe_every_n_layers", "0"},
    {"parallel_block", "false"},
    {"prenorm", "false"},
    {"qkv_proj_bias", "false"},
    {"rotary_emb_interleaved", "false"},
    {"rotary_emb_scale_base", "null"},
    {"scale_attn_by_inverse_layer_idx", "false"},
    {"use_rms_norm", "false"},
}};

void refuse_other_options(const Json& config) {
  for (const auto& [key, usual] : fixed_options) {
    const std::optional<Json> value = config.find(key);
    if (value && value->dump() != usual) value->reject("this setting is not supported");
  }
  if (config.number_or("rotary_emb_fraction", 1) != 1)
    config.at("rotary_emb_fraction").reject("this setting is not supported");
}

// Dynamic scaling changes nothing within the positions that the model was trained on, so texts end there.
void read_nomic_rope(const Json& config, Decoder& model) {
  const double theta = read_factor(config, "rotary_emb_base", usual_theta);
  const Json parameters = rope_parameters_of(config);
  model.firm_window = parameters.string_or("rope_type", parameters.string_or("type", "")) == "dynamic";
  if (model.firm_window) {
    const Attention& first = std::get<Attention>(model.layers.front().mixer);
    const double stated = read_factor(parameters, "rope_theta", theta);
    const auto rope = read_rope_parameters(Json::parse("{}", "plain RoPE"), config, first.head_dim, model,
                                           {.default_theta = stated});
    for (Layer& layer : model.layers) std::get<Attention>(layer.mixer).rope = rope;
    return;
  }
  model.firm_window = config.number_or("rotary_scaling_factor", 1) != 1;
  read_rope(config, model, {.default_theta = theta});
}

Decoder read_config(const Json& config) {
  refuse_other_options(config);
  // transformers' key, or else that of the first checkpoints.
  const auto size = [&](std::string_view key, std::string_view older_key, int64_t fallback, int64_t max) {
    return read_size(config, key, read_size(config, older_key, fallback, max), max);
  };
  const double epsilon = read_epsilon(config, "layer_norm_epsilon", 1e-12);
  Decoder model{
      .vocab_size = read_size(config, "vocab_size", 30528),
      .hidden_size = size("hidden_size", "n_embd", 768, max_width),
      .context_window = size("max_position_embeddings", "max_trained_positions", 2048, max_positions),
      .token_types = read_size(config, "type_vocab_size", 2),
      .embedding_norm = true,
      .norm = {Norm::Kind::layer, read_epsilon(config, "layer_norm_eps", epsilon)}};
  Attention attention =
      bert::attention_of(config, size("num_attention_heads", "n_head", 12, max_width), model.hidden_size);
  attention.head_dim = read_size(config, "head_dim", attention.head_dim, max_head_dim);
  attention.fused_qkv = true;
  const Mlp mlp{.width = size("intermediate_size", "n_inner", 3072, max_width),
                .activation = read_activation(config, "hidden_act", "silu"),
                .gated = true};
  model.layers.assign(size("num_hidden_layers", "n_layer", 12, max_layers), {attention, mlp, bert::norms});
  read_nomic_rope(config, model);
  return model;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder model = bert::read_gguf_embedding(settings);
  const auto rope =
      settings.rope(settings.two_way_attention().head_dim, model, {.default_theta = usual_theta});
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer) {
    Attention attention = settings.two_way_attention(layer);
    attention.rope = rope;
    const Mlp mlp = settings.gated_mlp("silu", layer);
    model.layers.push_back({attention, mlp, bert::norms});
  }
  return model;
}

void write_gguf(gguf::Description& out) {
  out.start("nomic-bert");
  out.set_rope(out.attention());
}

}  // namespace

Family describe() {
  return bert::with_layout({.name = "nomic_bert",
                            .read_config = read_config,
                            .gguf_architecture = "nomic-bert",
                            .read_gguf = read_gguf,
                            .write_gguf = write_gguf,
                            .parts = {std::begin(parts), std::end(parts)},
                            .body_prefix = "nomic_bert.",
                            .derived_tensors = {"rotary_emb.inv_freq"}});
}

}  // namespace ck::families::nomic_bert
