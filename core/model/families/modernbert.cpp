#include <algorithm>

#include <fmt/core.h>

#include "formats/gguf/metadata.hpp"
#include "model/families/bert.hpp"

namespace ck::families::modernbert {
namespace {

// The first of so many layers has full attention.
constexpr int64_t usual_period = 3;
constexpr double full_theta = 160'000;
constexpr double sliding_theta = 10'000;

constexpr Part parts[] = {
    {"embedding", "model.embeddings.tok_embeddings", "token_embd"},
    {"embedding_norm", "model.embeddings.norm", "token_embd_norm"},
    {"attention_norm", "model.layers.{}.attn_norm", "blk.{}.attn_norm"},
    {.name = "qkv", .safetensors = "model.layers.{}.attn.Wqkv", .gguf = "blk.{}.attn_qkv", .lora = true},
    {.name = "attention_out",
     .safetensors = "model.layers.{}.attn.Wo",
     .gguf = "blk.{}.attn_output",
     .lora = true},
    {"mlp_norm", "model.layers.{}.mlp_norm", "blk.{}.ffn_norm"},
    {.name = "gate_up", .safetensors = "model.layers.{}.mlp.Wi", .gguf = "blk.{}.ffn_up", .lora = true},
    {.name = "down", .safetensors = "model.layers.{}.mlp.Wo", .gguf = "blk.{}.ffn_down", .lora = true},
    {"final_norm", "model.final_norm", "output_norm"},
    {"classifier_dense", "head.dense", "cls"},
    {"classifier_norm", "head.norm", "cls.norm"},
    {"classifier", "classifier", "cls.output"},
};

// The embedding's norm serves as the first layer's.
void add_layer(Decoder& model, const Attention& attention, const Mlp& mlp) {
  model.layers.push_back({attention, mlp, {.before_mixer = !model.layers.empty()}});
}

// transformers 4 writes a theta for each layer type, and a null for the local one means the global one.
std::shared_ptr<const Rope> read_rope_of(const Json& config, bool slides, int64_t head_dim, Decoder& model) {
  if (const auto scaling = config.find("rope_scaling"); scaling && !scaling->members().empty())
    scaling->reject("it must stand in rope_parameters, under each layer type");
  double theta = read_factor(config, "global_rope_theta", full_theta);
  const bool has_local = std::ranges::count(config.members(), "local_rope_theta",
                                            [](const auto& member) { return member.first; }) != 0;
  if (slides) theta = read_factor(config, "local_rope_theta", has_local ? theta : sliding_theta);
  const Json none = Json::parse("{}", "the default RoPE");
  const Json by_type = config.find("rope_parameters").value_or(none);
  by_type.allow_only({"full_attention", "sliding_attention"});
  const Json parameters = by_type.find(slides ? "sliding_attention" : "full_attention").value_or(none);
  return read_rope_parameters(parameters, parameters, head_dim, model, {.default_theta = theta});
}

bool is_sliding(const Json& layer_type) {
  if (layer_type.string() != "full_attention" && layer_type.string() != "sliding_attention")
    layer_type.reject(fmt::format("{} is not supported", layer_type.dump()));
  return layer_type.string() == "sliding_attention";
}

Decoder read_config(const Json& config) {
  Decoder model{.vocab_size = read_size(config, "vocab_size", 50368),
                .hidden_size = read_size(config, "hidden_size", 768),
                .context_window = read_size(config, "max_position_embeddings", 8192, max_positions),
                .embedding_norm = true,
                .norm = {.kind = Norm::Kind::layer,
                         .eps = read_epsilon(config, "norm_eps", 1e-5),
                         .bias = config.boolean_or("norm_bias", false)}};
  Attention full =
      bert::attention_of(config, read_size(config, "num_attention_heads", 12), model.hidden_size);
  full.qkv_bias = full.out_bias = config.boolean_or("attention_bias", false);
  full.fused_qkv = true;
  Attention sliding = full;
  sliding.window = two_way_window(read_size(config, "local_attention", 128, max_positions));
  full.rope = read_rope_of(config, false, full.head_dim, model);
  sliding.rope = read_rope_of(config, true, full.head_dim, model);
  const Mlp mlp{.width = read_size(config, "intermediate_size", 1152),
                .activation = read_activation(config, "hidden_activation", "gelu"),
                .gated = true,
                .bias = config.boolean_or("mlp_bias", false),
                .fused_gate_up = true};
  const int64_t layers = read_size(config, "num_hidden_layers", 22, max_layers);
  const int64_t period = read_size(config, "global_attn_every_n_layers", usual_period);
  const std::vector<Json> types = read_layer_types(config, layers);
  for (int64_t i = 0; i < layers; ++i)
    add_layer(model, (types.empty() ? i % period != 0 : is_sliding(types[i])) ? sliding : full, mlp);
  return model;
}

Readout read_classifier(const Json& config, const Decoder& model, int64_t labels) {
  const std::string_view pooling = config.string_or("classifier_pooling", "cls");
  if (pooling != "cls" && pooling != "mean") config.at("classifier_pooling").reject("expected cls or mean");
  return {.pooling = {pooling == "cls" ? "first" : "mean"},
          .steps = {Readout::Dense{"classifier_dense", model.hidden_size,
                                   config.boolean_or("classifier_bias", false),
                                   read_activation(config, "classifier_activation", "gelu")},
                    Readout::Normed{"classifier_norm", model.norm}, Readout::Dense{"classifier", labels}}};
}

bool slides_in_gguf(gguf::Settings& settings, int64_t layer) {
  constexpr const char* key = "attention.sliding_window_pattern";
  const gguf::Entry* pattern = settings.find(key);
  if (pattern != nullptr && pattern->is_list) return settings.slides(layer, usual_period);
  const int64_t period = settings.of_layer(key, layer, usual_period, 0, max_layers);
  return period == 0 || layer % period != 0;
}

Decoder read_gguf(gguf::Settings& settings) {
  // The converter takes norm_eps for an RMS norm's. The other key is one that transformers does not read.
  constexpr const char* own_epsilon = "attention.layer_norm_rms_epsilon";
  constexpr const char* other_epsilon = "attention.layer_norm_epsilon";
  settings.ignore(other_epsilon);
  Decoder model = bert::read_gguf_embedding(
      settings, settings.find(own_epsilon) != nullptr ? own_epsilon : other_epsilon);
  model.norm.bias = settings.stores("embedding_norm", ".bias");
  const gguf::Entry* stated = settings.find("hidden_activation");
  const std::string_view activation = activation_named(stated == nullptr ? "gelu" : stated->string());
  if (activation.empty()) stated->reject("this activation is not supported");
  const int64_t head_dim = settings.two_way_attention().head_dim;
  const auto full = settings.rope(head_dim, model, {.default_theta = full_theta});
  const auto sliding = settings.rope(
      head_dim, model, {.theta = "rope.freq_base_swa", .default_theta = sliding_theta, .scaled = false});
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer) {
    Attention attention = settings.two_way_attention(layer);
    if (!slides_in_gguf(settings, layer)) attention.window = 0;
    attention.rope = attention.window != 0 ? sliding : full;
    Mlp mlp = settings.gated_mlp(std::string(activation).c_str(), layer);
    mlp.bias = settings.stores("gate_up", ".bias", layer);
    add_layer(model, attention, mlp);
  }
  return model;
}

void write_gguf(gguf::Description& out) {
  out.start("modern-bert");
  out.set_sliding_layers(usual_period, 0);
  out.set_rope(out.attention_that_slides(false));
  out.set_rope(out.attention_that_slides(true), {.theta = "rope.freq_base_swa", .scaled = false});
  const std::string& activation = std::get<Mlp>(out.model.layers.front().feed_forward).activation;
  out.set_string("hidden_activation", activation == "gelu_tanh" ? "gelu_pytorch_tanh" : activation);
}

}  // namespace

Family describe() {
  return {.name = "modernbert",
          .read_config = read_config,
          .gguf_architecture = "modern-bert",
          .read_gguf = read_gguf,
          .write_gguf = write_gguf,
          .read_classifier = read_classifier,
          .parts = {std::begin(parts), std::end(parts)},
          .body_prefix = "model.",
          .other_heads = {"head.", "decoder.", "classifier.", "cls.", "output."}};
}

}  // namespace ck::families::modernbert
