#include "model/families/qwen4.hpp"

namespace ck::families::qwen4 {
namespace {

constexpr Part stream_parts[] = {
    {"attention_norm", "model.layers.{}.attn_hyper_connection.hc_norm", "blk.{}.hc_attn_norm"},
    {.name = "attention_mix_down",
     .safetensors = "model.layers.{}.attn_hyper_connection.input_mix_weight_down",
     .gguf = "blk.{}.hc_attn_down",
     .lora = true},
    {.name = "attention_mix_up",
     .safetensors = "model.layers.{}.attn_hyper_connection.input_mix_weight_up",
     .gguf = "blk.{}.hc_attn_up",
     .lora = true},
    {.name = "attention_inject",
     .safetensors = "model.layers.{}.attn_hyper_connection.block_inject_weight",
     .gguf = "blk.{}.hc_attn_inject",
     .lora = true},
    {.name = "attention_mix_down_inject", .gguf = "blk.{}.hc_attn_down_inject"},
    {"mlp_norm", "model.layers.{}.mlp_hyper_connection.hc_norm", "blk.{}.hc_ffn_norm"},
    {.name = "mlp_mix_down",
     .safetensors = "model.layers.{}.mlp_hyper_connection.input_mix_weight_down",
     .gguf = "blk.{}.hc_ffn_down",
     .lora = true},
    {.name = "mlp_mix_up",
     .safetensors = "model.layers.{}.mlp_hyper_connection.input_mix_weight_up",
     .gguf = "blk.{}.hc_ffn_up",
     .lora = true},
    {.name = "mlp_inject",
     .safetensors = "model.layers.{}.mlp_hyper_connection.block_inject_weight",
     .gguf = "blk.{}.hc_ffn_inject",
     .lora = true},
    {.name = "mlp_mix_down_inject", .gguf = "blk.{}.hc_ffn_down_inject"},
    {"final_norm", "model.hyper_connection_mixer.hc_norm", "output_hc_norm"},
    {"final_mix_down", "model.hyper_connection_mixer.input_mix_weight_down", "output_hc_down"},
    {"final_mix_up", "model.hyper_connection_mixer.input_mix_weight_up", "output_hc_up"},
    {.name = "index_qk", .safetensors = "model.layers.{}.self_attn.indexer.index_qk_proj", .lora = true},
    {.name = "index_q", .gguf = "blk.{}.indexer.q_proj"},
    {.name = "index_k", .gguf = "blk.{}.indexer.k_proj"},
    {"index_q_norm", "model.layers.{}.self_attn.indexer.q_layernorm", "blk.{}.indexer.q_norm"},
    {"index_k_norm", "model.layers.{}.self_attn.indexer.k_layernorm", "blk.{}.indexer.k_norm"},
};

std::string read_gate(const Json& config) {
  const char* key = config.string_or("output_gate_type", "").empty() ? "hidden_act" : "output_gate_type";
  const std::string_view gate = config.string_or(key, "silu");
  if (gate != "silu" && gate != "sigmoid") config.at(key).reject("the output gate must be silu or sigmoid");
  return std::string(gate);
}

Decoder read_config(const Json& config) { return read_dense(config, 16); }

}  // namespace

Decoder read_dense(const Json& config, int64_t default_index_heads) {
  llama::Variant variant = qwen3_5::variant_of(config, true);
  variant.rope->partial = 1;
  variant.other_layer_types.insert(variant.other_layer_types.end(),
                                   {"indexed_attention", "qwen_sparse_attention"});
  Decoder decoder = qwen3_5::read_hybrid(config, variant);
  if (read_size(config, "indexer_kv_heads", 1) != 1) config.at("indexer_kv_heads").reject("must be 1");
  const Streams streams{.count = read_size(config, "hc_count", 4),
                        .rank = read_size(config, "hc_lowrank", 320)};
  const Indexer indexer{.heads = read_size(config, "indexer_n_heads", default_index_heads),
                        .head_dim = read_size(config, "indexer_head_dim", 256, max_head_dim),
                        .block = read_size(config, "indexer_compress_ratio", 4),
                        .budget = read_size(config, "indexer_budget", 2048, max_positions)};
  const std::string gate = read_gate(config);
  try {
    adopt(decoder, streams, indexer, gate);
  } catch (const Error& error) {
    config.reject(error.what());
  }
  return decoder;
}

void adopt(Decoder& decoder, const Streams& streams, const Indexer& indexer,
           const std::string& gate_activation) {
  if (streams.count < 2 || streams.count * decoder.hidden_size > max_width)
    fail("there are {} residual streams; expected 2 to {}", streams.count, max_width / decoder.hidden_size);
  decoder.streams = streams;
  for (Layer& layer : decoder.layers) {
    if (auto* attention = std::get_if<Attention>(&layer.mixer)) {
      indexer.check(attention->turned_columns());
      attention->indexer = indexer;
    } else {
      std::get<GatedDelta>(layer.mixer).gate_activation = gate_activation;
    }
  }
}

Family with_layout(Family family) {
  family.parts = llama::joined(family.parts, stream_parts);
  return qwen3_5::with_layout(std::move(family));
}

Family describe() {
  return with_layout(
      {.name = "qwen4", .other_names = {"qwen4_text"}, .wrappers = {{"qwen4"}}, .read_config = read_config});
}

}  // namespace ck::families::qwen4
