#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "model/blocks/builder.hpp"
#include "model/families/granite.hpp"
#include "support/error.hpp"

namespace ck::families::granitemoehybrid {
namespace {

constexpr std::string_view shared_width_key = "expert_shared_feed_forward_length";

// Without experts, the shared MLP is the only one.
constexpr Part parts[] = {
    {.name = "gate_up", .safetensors = "model.layers.{}.shared_mlp.input_linear", .lora = true},
    {.name = "down",
     .safetensors = "model.layers.{}.shared_mlp.output_linear",
     .gguf = "blk.{}.ffn_down",
     .lora = true},
};
constexpr Part mamba_parts[] = {
    {.name = "mamba_in",
     .safetensors = "model.layers.{}.mamba.in_proj",
     .gguf = "blk.{}.ssm_in",
     .lora = true},
    {.name = "mamba_conv",
     .safetensors = "model.layers.{}.mamba.conv1d",
     .gguf = "blk.{}.ssm_conv1d",
     .holder = Holder::convolution},
    {.name = "mamba_step",
     .safetensors = "model.layers.{}.mamba.dt_bias",
     .gguf = "blk.{}.ssm_dt.bias",
     .initial = Initial::ones,
     .holder = Holder::parameter},
    {.name = "mamba_rate",
     .safetensors = "model.layers.{}.mamba.A_log",
     .gguf = "blk.{}.ssm_a",
     .initial = Initial::log_of_count,
     .holder = Holder::parameter},
    {.name = "mamba_skip",
     .safetensors = "model.layers.{}.mamba.D",
     .gguf = "blk.{}.ssm_d",
     .holder = Holder::parameter},
    {"mamba_norm", "model.layers.{}.mamba.norm", "blk.{}.ssm_norm"},
    {.name = "mamba_out",
     .safetensors = "model.layers.{}.mamba.out_proj",
     .gguf = "blk.{}.ssm_out",
     .lora = true},
};

void read_step_limits(const Json& limits, Mamba2& mamba) {
  const std::vector<Json> ends = limits.items();
  if (ends.size() != 2) limits.reject("expected two numbers");
  mamba.min_step = std::max(0.0, ends[0].number());
  // The object is how transformers writes what JSON has no word for.
  if (ends[1].is_null() || (ends[1].is_object() && ends[1].string_or("__float__", "") == "Infinity")) return;
  if (ends[1].number() <= 0) ends[1].reject("must be above 0");
  if (ends[1].number() < std::numeric_limits<float>::max()) mamba.max_step = ends[1].number();
}

Mamba2 read_mamba(const Json& config, int64_t hidden_size) {
  Mamba2 mamba{.width = read_size(config, "mamba_expand", 2) * hidden_size,
               .heads = read_size(config, "mamba_n_heads", 128),
               .groups = read_size(config, "mamba_n_groups", 1),
               .state_size = read_size(config, "mamba_d_state", 256, max_head_dim),
               .taps = read_size(config, "mamba_d_conv", 4, max_taps),
               .conv_activation = read_activation(config, "hidden_act", "silu"),
               .conv_bias = config.boolean_or("mamba_conv_bias", true),
               .projection_bias = config.boolean_or("mamba_proj_bias", false),
               .log_rate = true};
  if (const std::string flaw = mamba.flaw(); !flaw.empty()) config.reject(flaw);
  const std::optional<Json> head = config.find("mamba_d_head");
  if (head && head->dump() != R"("auto")" && head->integer() != mamba.width / mamba.heads)
    head->reject(fmt::format("the other sizes give {}", mamba.width / mamba.heads));
  if (const std::optional<Json> limits = config.find("time_step_limit")) read_step_limits(*limits, mamba);
  return mamba;
}

// Without a list, all layers have it.
void add_mamba(const Json& config, Decoder& decoder) {
  const std::vector<Json> types =
      read_layer_types(config, std::ssize(decoder.layers),
                       config.find("layers_block_type") ? "layers_block_type" : "layer_types");
  for (size_t i = 0; i < decoder.layers.size(); ++i) {
    const std::string_view type = types.empty() ? "mamba" : types[i].string();
    if (type == "mamba" || type == "linear_attention") {
      decoder.layers[i].mixer = read_mamba(config, decoder.hidden_size);
    } else if (type != "attention" && type != "full_attention") {
      types[i].reject(fmt::format("{} is not supported", types[i].dump()));
    }
  }
}

Decoder read_config(const Json& config) {
  llama::Variant variant = granite::variant_of(config);
  variant.other_layer_types = {"attention", "mamba", "linear_attention"};
  variant.mlp.fused_gate_up = true;
  if (config.string_or("position_embedding_type", "") != "rope") variant.rope.reset();
  Decoder decoder = granite::read_variant(config, variant);
  add_mamba(config, decoder);
  const int64_t shared_width = read_size(config, "shared_intermediate_size", 1024);
  if (config.integer_or("num_local_experts", 8) != 0) {
    granite::add_experts(config, shared_width, decoder);
  } else {
    for (Layer& layer : decoder.layers) std::get<Mlp>(layer.feed_forward).width = shared_width;
  }
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = granite::read_gguf_layers(settings, true);
  for (int64_t i = 0; i < std::ssize(decoder.layers); ++i) {
    if (std::get<Attention>(decoder.layers[i].mixer).heads != 0) continue;
    const Mamba2 mamba{.width = settings.of_layer("ssm.inner_size", i),
                       .heads = settings.of_layer("ssm.time_step_rank", i),
                       .groups = settings.of_layer("ssm.group_count", i),
                       .state_size = settings.of_layer("ssm.state_size", i, {}, 1, max_head_dim),
                       .taps = settings.of_layer("ssm.conv_kernel", i, {}, 1, max_taps),
                       .conv_bias = settings.stores("mamba_conv", ".bias", i),
                       .projection_bias = settings.stores("mamba_in", ".bias", i)};
    if (const std::string flaw = mamba.flaw(); !flaw.empty()) fail("{}", flaw);
    decoder.layers[i].mixer = mamba;
  }
  return decoder;
}

void write_gguf(gguf::Description& out) {
  const auto* mamba = out.mixer<Mamba2>();
  if (mamba == nullptr) {
    granite::write_gguf(out);
    if (const auto* mlp = std::get_if<Mlp>(&out.model.layers.front().feed_forward))
      out.set_size(shared_width_key, mlp->width);
    return;
  }
  granite::write_gguf_layers(out, "granitehybrid");
  out.set_size("ssm.inner_size", mamba->width);
  out.set_size("ssm.time_step_rank", mamba->heads);
  out.set_size("ssm.group_count", mamba->groups);
  out.set_size("ssm.state_size", mamba->state_size);
  out.set_size("ssm.conv_kernel", mamba->taps);
  for (int layer = 0; layer < std::ssize(out.model.layers); ++layer) {
    for (const char* weight : {"mamba_rate.weight", "mamba_skip.weight"})
      out.shapes[GraphBuilder::name_in_layer(layer, weight)] = {mamba->heads, 1};
    out.shapes[GraphBuilder::name_in_layer(layer, "mamba_norm.weight")] = {mamba->groups,
                                                                           mamba->width / mamba->groups};
  }
}

}  // namespace

// A GGUF file without Mamba layers has one of the other Granites' architectures. A dense one is still told
// from Granite 3, as its MLP has other names in transformers, and so in an adapter.
Family describe() {
  return llama::with_layout({.name = "granitemoehybrid",
                             .read_config = read_config,
                             .gguf_architecture = "granitehybrid",
                             .other_gguf_architecture = "granite",
                             .gguf_mark = shared_width_key,
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf,
                             .parts = llama::joined(parts, mamba_parts, granite::expert_parts)});
}

}  // namespace ck::families::granitemoehybrid
