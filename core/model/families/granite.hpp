// What Granite's families share: Llama's layout with four multipliers.
#pragma once

#include "model/families/llama.hpp"

namespace ck::families::granite {

llama::Variant variant_of(const Json& config);
Decoder read_variant(const Json& config, const llama::Variant& variant);
/// Puts the config's experts in the place of each layer's MLP. With a width, they get a shared MLP.
void add_experts(const Json& config, int64_t shared_width, Decoder& decoder);

/// With `may_lack_attention`, a layer with 0 KV heads gets an empty block, for the caller to replace.
Decoder read_gguf_layers(gguf::Settings& settings, bool may_lack_attention);
Decoder read_gguf(gguf::Settings& settings);
void write_gguf_layers(gguf::Description& out, std::string_view architecture);
/// For a model without Mamba.
void write_gguf(gguf::Description& out);

inline constexpr Part expert_parts[] = {
    {"router", "model.layers.{}.block_sparse_moe.router.layer", "blk.{}.ffn_gate_inp"},
    {"router", "model.layers.{}.block_sparse_moe.router"},
    {"expert_gate_up", "model.layers.{}.block_sparse_moe.input_linear", "blk.{}.ffn_gate_up_exps"},
    {.name = "expert_gate_up",
     .safetensors = "model.layers.{}.block_sparse_moe.experts.gate_up_proj",
     .holder = Holder::parameter},
    {.name = "expert_gate", .gguf = "blk.{}.ffn_gate_exps"},
    {.name = "expert_up", .gguf = "blk.{}.ffn_up_exps"},
    {"expert_down", "model.layers.{}.block_sparse_moe.output_linear", "blk.{}.ffn_down_exps"},
    {.name = "expert_down",
     .safetensors = "model.layers.{}.block_sparse_moe.experts.down_proj",
     .holder = Holder::parameter},
    {.name = "shared_gate_up", .safetensors = "model.layers.{}.shared_mlp.input_linear", .lora = true},
    {.name = "shared_gate", .gguf = "blk.{}.ffn_gate_shexp"},
    {.name = "shared_up", .gguf = "blk.{}.ffn_up_shexp"},
    {.name = "shared_down",
     .safetensors = "model.layers.{}.shared_mlp.output_linear",
     .gguf = "blk.{}.ffn_down_shexp",
     .lora = true},
};

}  // namespace ck::families::granite
