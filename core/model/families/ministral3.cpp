#include "formats/gguf/metadata.hpp"
#include "model/families/llama.hpp"

namespace ck::families::ministral3 {
namespace {

constexpr RopeOptions rope{
    .default_parameters =
        R"({"rope_type": "yarn", "rope_theta": 1e6, "factor": 16, "mscale": 1, "mscale_all_dim": 1,
    "original_max_position_embeddings": 16384, "llama_4_scaling_beta": 0.1})"};

Decoder read_config(const Json& config) {
  const Json parameters = rope_parameters_of(config, rope);
  const Attention::QueryGrowth growth{
      .beta = parameters.at("llama_4_scaling_beta").number(),
      .period = parameters.at("original_max_position_embeddings").integer(1, max_positions)};
  return llama::read_variant(
      config, {.default_vocab_size = 131072,
               .default_intermediate_size = 14336,
               .default_context_window = 262144,
               .default_layers = 34,
               .default_kv_heads = 8,
               .default_head_dim = 128,
               .default_epsilon = 1e-5,
               .sliding_window = read_nullable_size(config, "sliding_window", 0, max_positions),
               .rope = rope,
               .attention = {.query_growth = growth}});
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = llama::read_gguf_variant(settings, {.interleaved_qk = true});
  Attention::QueryGrowth growth{.beta = settings.positive_or("attention.temperature_scale", 0)};
  if (growth.beta != 0)
    growth.period = settings.at("rope.scaling.original_context_length").integer(1, max_positions);
  for (Layer& layer : decoder.layers) std::get<Attention>(layer.mixer).query_growth = growth;
  return decoder;
}

void write_gguf(gguf::Description& out) {
  llama::write_gguf_variant(out, "mistral3");
  const Attention& attention = *out.attention();
  if (attention.rope->blend && attention.rope->magnitude == 1 &&
      out.metadata.entries.erase(out.key("rope.scaling.attn_factor")) != 0)
    out.set_number("rope.scaling.yarn_log_multiplier", 1);
  if (attention.query_growth.beta == 0) return;
  out.set_number("attention.temperature_scale", attention.query_growth.beta);
  out.set_size("rope.scaling.original_context_length", attention.query_growth.period);
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "ministral3",
                             .wrappers = {{"mistral3", true}},
                             .read_config = read_config,
                             .gguf_architecture = "mistral3",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf});
}

}  // namespace ck::families::ministral3
