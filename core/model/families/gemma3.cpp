#include <cmath>

#include "formats/gguf/file.hpp"
#include "model/families/gemma.hpp"

namespace ck::families::gemma3 {
namespace {

// That of EmbeddingGemma, which is Gemma 3 with two-way attention.
constexpr std::string_view embedding_architecture = "gemma-embedding";

using SharedRope = std::shared_ptr<const Rope>;

void give_ropes(Decoder& decoder, const SharedRope& sliding, const SharedRope& full) {
  // The window that Gemma states is the one that linear scaling gives it.
  if (!full->blend) decoder.context_window = decoder.stated_window;
  for (Layer& layer : decoder.layers) {
    auto& attention = std::get<Attention>(layer.mixer);
    attention.rope = attention.window != 0 ? sliding : full;
  }
}

// transformers 4 writes a theta for each layer type, and a rope_scaling that is for full layers alone.
void read_ropes(const Json& config, Decoder& decoder) {
  const Json none = Json::parse("{}", "the default RoPE");
  const Json scaling = config.find("rope_scaling").value_or(none);
  const bool is_nested = scaling.find("full_attention") || scaling.find("sliding_attention");
  const Json by_type = is_nested ? scaling : config.find("rope_parameters").value_or(none);
  // transformers may write the last two beside the others, where they have no effect.
  by_type.allow_only({"full_attention", "sliding_attention", "rope_type", "rope_theta"});
  if (!by_type.members().empty() && !by_type.find("full_attention") && !by_type.find("sliding_attention"))
    by_type.reject("rope_theta and the rest must stand under each layer type");
  const int64_t head_dim = std::get<Attention>(decoder.layers.front().mixer).head_dim;
  const auto read = [&](const Json& parameters, double theta) {
    return read_rope_parameters(parameters, parameters, head_dim, decoder, {.default_theta = theta});
  };
  const Json full = by_type.find("full_attention").value_or(none);
  const SharedRope sliding = read(by_type.find("sliding_attention").value_or(none),
                                  read_factor(config, "rope_local_base_freq", 1e4));
  give_ropes(decoder, sliding,
             read(is_nested || scaling.members().empty() ? full : scaling,
                  read_factor(full, "rope_theta", read_factor(config, "rope_theta", 1e6))));
}

Decoder read_config(const Json& config) {
  if (const auto cap = config.find("attn_logit_softcapping"))
    cap->reject("a cap on attention's scores is not supported");
  llama::Variant variant = gemma::variant_of(config);
  variant.default_vocab_size = 262208;
  variant.default_layers = 26;
  variant.sliding_window = read_nullable_size(config, "sliding_window", 4096, max_positions);
  variant.full_period = read_size(config, "sliding_window_pattern", variant.full_period);
  variant.attention.scale = 1 / std::sqrt(read_factor(config, "query_pre_attn_scalar", 256));
  variant.attention.two_way = config.boolean_or("use_bidirectional_attention", false);
  if (variant.attention.two_way && variant.sliding_window != 0)
    variant.sliding_window = two_way_window(variant.sliding_window);
  Decoder decoder = gemma::read_variant(config, variant);
  decoder.norm.plus_one = true;
  read_ropes(config, decoder);
  return decoder;
}

// The file does not say that the 27B model scales its scores by another size than its heads'. llama.cpp
// knows it by its count of layers, and its sizes tell it too.
Decoder read_gguf(gguf::Settings& settings) {
  const bool two_way = settings.architecture() == embedding_architecture;
  Decoder decoder = gemma::read_gguf_variant(settings, two_way);
  if (two_way && !settings.stores("dense_2")) {
    warn(
        "{}: it was converted without dense layers, so its vectors differ from those of a model that has "
        "them, such as EmbeddingGemma",
        settings.file().path.string());
  }
  const Attention first = std::get<Attention>(decoder.layers.front().mixer);
  const bool is_27b = decoder.layers.size() == 62 ||
                      (decoder.hidden_size == 5376 && first.heads == 32 && first.head_dim == 128);
  if (is_27b && !first.scale) {
    const int64_t size = decoder.hidden_size / first.heads;
    for (Layer& layer : decoder.layers)
      std::get<Attention>(layer.mixer).scale = 1 / std::sqrt(static_cast<double>(size));
  }
  const SharedRope sliding = settings.rope(first.head_dim, decoder, gemma::sliding_rope_keys);
  give_ropes(decoder, sliding, settings.rope(first.head_dim, decoder, gemma::full_rope_keys));
  return decoder;
}

void write_gguf(gguf::Description& out) {
  gemma::write_gguf_variant(out, out.model.is_two_way() ? embedding_architecture : "gemma3");
  out.set_rope(out.attention_that_slides(true), gemma::sliding_rope_keys);
  out.keep("attention.scale");
}

}  // namespace

Family describe() {
  return llama::with_layout(
      {.name = "gemma3_text",
       .wrappers = {{.name = "gemma3", .tied_head = true}},
       .read_config = read_config,
       .gguf_architecture = "gemma3",
       .other_gguf_architecture = embedding_architecture,
       .read_gguf = read_gguf,
       .write_gguf = write_gguf,
       .read_classifier = llama::read_classifier,
       .parts = llama::joined(llama::qk_norm_parts, gemma::norm_parts, llama::readout_parts)});
}

}  // namespace ck::families::gemma3
