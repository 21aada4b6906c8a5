#include "model/gguf/description.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/config/keys.hpp"

namespace ck::gguf {
namespace {

const Experts* experts_in(const Layer& layer) {
  const auto* both = std::get_if<MlpAndExperts>(&layer.feed_forward);
  return both != nullptr ? &both->experts : std::get_if<Experts>(&layer.feed_forward);
}

const Mlp* mlp_in(const Layer& layer) {
  const auto* both = std::get_if<MlpAndExperts>(&layer.feed_forward);
  return both != nullptr ? &both->mlp : std::get_if<Mlp>(&layer.feed_forward);
}

void describe_attention(Description& out) {
  const Attention* first = out.attention();
  // llama.cpp divides by the count of heads, whether or not a layer has any.
  out.set_size("attention.head_count", first == nullptr ? 1 : first->heads);
  out.set_by_layer("attention.head_count_kv",
                   out.of_attention<int32_t>([](const Attention& block) { return block.kv_heads; }));
  if (first == nullptr) {
    out.caveats.emplace_back("llama.cpp cannot run a model in which no layer has attention");
    return;
  }
  for (const char* key : {"attention.key_length", "attention.value_length"})
    out.set_size(key, first->head_dim);
  if (first->two_way) out.set_boolean("attention.causal", false);
  if (const Attention* sliding = out.attention_that_slides(true))
    out.set_size("attention.sliding_window", sliding->two_way ? 2 * (sliding->window - 1) : sliding->window);
}

void describe_feed_forward(Description& out) {
  const std::vector<Layer>& layers = out.model.layers;
  const auto dense = std::ranges::find_if(layers, mlp_in);
  const Experts* experts = out.experts();
  const int64_t usual_width = dense == layers.end() ? experts->width : mlp_in(*dense)->width;
  std::vector<int32_t> widths;
  widths.reserve(layers.size());
  for (const Layer& layer : layers)
    widths.push_back(static_cast<int32_t>(mlp_in(layer) == nullptr ? usual_width : mlp_in(layer)->width));
  out.set_by_layer("feed_forward_length", widths);
  if (experts == nullptr) return;
  out.set_size("expert_count", experts->count);
  out.set_size("expert_used_count", experts->chosen);
  out.set_size("expert_feed_forward_length", experts->width);
  if (experts->shared) out.set_size("expert_shared_feed_forward_length", experts->shared->width);
}

/// Beside those of Q, K and V, and of Mamba's convolution, which llama.cpp loads in any architecture.
bool has_further_biases(const Layer& layer) {
  const auto* attention = std::get_if<Attention>(&layer.mixer);
  const auto* conv = std::get_if<ShortConv>(&layer.mixer);
  const Mlp* mlp = mlp_in(layer);
  return (attention != nullptr && attention->out_bias) || (conv != nullptr && conv->bias) ||
         (mlp != nullptr && mlp->bias);
}

void note_unloaded_biases(Description& out) {
  constexpr auto with_biases =
      std::to_array<std::string_view>({"bert", "gpt2", "gpt-oss", "granite", "granitehybrid", "granitemoe",
                                       "llama", "mistral3", "nomic-bert"});
  const auto* mamba = out.mixer<Mamba2>();
  if ((mamba != nullptr && mamba->projection_bias) ||
      (std::ranges::count(with_biases, out.architecture()) == 0 &&
       std::ranges::any_of(out.model.layers, has_further_biases)))
    out.caveats.push_back(fmt::format("llama.cpp will not load the file, as its {} lacks this model's biases",
                                      out.architecture()));
}

/// Returns the magnitude that these keys give.
double describe_yarn(const RopeBlend& yarn, const RopeKeys& keys, Description& out) {
  constexpr RopeBlend usual;
  out.set_string("rope.scaling.type", "yarn");
  out.set_number("rope.scaling.factor", yarn.factor);
  out.set_size("rope.scaling.original_context_length", std::llround(yarn.original_context));
  if (yarn.many_turns != usual.many_turns) out.set_number("rope.scaling.yarn_beta_fast", yarn.many_turns);
  if (yarn.few_turns != usual.few_turns) out.set_number("rope.scaling.yarn_beta_slow", yarn.few_turns);
  if (!yarn.truncate || !keys.truncates_yarn) out.set_boolean("rope.scaling.yarn_truncate", yarn.truncate);
  const bool has_usual_turns = yarn.many_turns == usual.many_turns && yarn.few_turns == usual.few_turns;
  if (!yarn.truncate || (!has_usual_turns && out.architecture() != "mistral3"))
    out.caveats.emplace_back(
        "llama.cpp ignores where this model's YaRN starts and ends, so its answers differ");
  return yarn_growth(yarn.factor);
}

std::vector<float> as_floats(const std::vector<double>& values) { return {values.begin(), values.end()}; }

void describe_scaling(const Rope& rope, const RopeKeys& keys, Description& out) {
  double magnitude = 1;
  if (!rope.long_divisors.empty()) {
    out.vectors["rope_factors_short.weight"] = as_floats(rope.divisors);
    out.vectors["rope_factors_long.weight"] = as_floats(rope.long_divisors);
    out.set_size("rope.scaling.original_context_length", rope.long_from);
    out.caveats.push_back(fmt::format(
        "llama.cpp gives short texts LongRoPE's long factors too, unless its context is at most {}",
        rope.long_from));
  } else if (rope.blend && rope.blend->kind == RopeBlend::Kind::yarn) {
    magnitude = describe_yarn(*rope.blend, keys, out);
  } else if (rope.blend || !is_uniform(rope.divisors)) {
    out.vectors["rope_freqs.weight"] = as_floats(rope.divisors);
  } else if (!rope.divisors.empty()) {
    out.set_string("rope.scaling.type", "linear");
    out.set_number("rope.scaling.factor", rope.divisors.front());
  }
  if (rope.magnitude != magnitude) out.set_number("rope.scaling.attn_factor", rope.magnitude / magnitude);
}

}  // namespace

void Description::start(std::string_view architecture) {
  metadata.set_string("general.architecture", architecture);
  set_size("block_count", std::ssize(model.layers));
  set_size("context_length", model.stated_window != 0 ? model.stated_window : model.context_window);
  set_size("embedding_length", model.hidden_size);
  set_size("vocab_size", model.vocab_size);
  set_number(model.norm.kind == Norm::Kind::rms ? "attention.layer_norm_rms_epsilon"
                                                : "attention.layer_norm_epsilon",
             model.norm.eps);
  if (model.token_types != 0) metadata.set_u32("tokenizer.ggml.token_type_count", model.token_types);
  describe_attention(*this);
  describe_feed_forward(*this);
  note_unloaded_biases(*this);
}

std::string Description::key(std::string_view name) const {
  return fmt::format("{}.{}", architecture(), name);
}

void Description::set_by_layer(std::string_view name, const std::vector<int32_t>& values) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) return set_size(name, values.front());
  metadata.set_list(key(name), values);
}

void Description::set_rope(const Attention* attention, const RopeKeys& keys) {
  if (attention == nullptr || !attention->rope) return;
  set_number(keys.theta, attention->rope->theta);
  set_size(keys.columns, attention->turned_columns());
  if (keys.scaled) describe_scaling(*attention->rope, keys, *this);
}

void Description::set_sliding_layers(int64_t period, int64_t full_phase) {
  const std::vector<bool> slides = sliding_layers();
  if (attention_that_slides(false) == nullptr)
    caveats.emplace_back("llama.cpp cannot run a model of this architecture in which every layer slides");
  for (int64_t layer = 0; layer < std::ssize(slides); ++layer) {
    if (slides[layer] != (layer % period != full_phase))
      return metadata.set_list(key("attention.sliding_window_pattern"), slides);
  }
}

void Description::set_rope_sections(std::vector<int32_t> usual) {
  constexpr std::string_view name = "rope.dimension_sections";
  constexpr size_t axes = 4;
  std::vector<int32_t> stated;
  if (const Entry* entry = source_metadata.find(key(name))) {
    for (const double count : entry->numbers())
      stated.push_back(static_cast<int32_t>(std::fmax(0, std::fmin(count, max_head_dim))));
  } else if (source_config) {
    const Json rope = rope_parameters_of(source_config->find("text_config").value_or(*source_config));
    if (const std::optional<Json> list = rope.find("mrope_section")) {
      for (const Json& count : list->items())
        stated.push_back(static_cast<int32_t>(count.integer(0, max_head_dim)));
    }
  }
  if (stated.empty()) stated = std::move(usual);
  stated.resize(axes);
  metadata.set_list(key(name), stated);
}

void Description::keep(std::string_view name) {
  if (const Entry* entry = source_metadata.find(key(name)))
    metadata.entries.insert_or_assign(entry->key, *entry);
}

const Attention* Description::attention_that_slides(bool slides) const {
  for (const Layer& layer : model.layers) {
    const auto* block = std::get_if<Attention>(&layer.mixer);
    if (block != nullptr && (block->window != 0) == slides) return block;
  }
  return nullptr;
}

const Experts* Description::experts() const {
  const auto layer = std::ranges::find_if(model.layers, experts_in);
  return layer == model.layers.end() ? nullptr : experts_in(*layer);
}

std::vector<bool> Description::sliding_layers() const {
  return of_attention<bool>([](const Attention& block) { return block.window != 0; });
}

}  // namespace ck::gguf
