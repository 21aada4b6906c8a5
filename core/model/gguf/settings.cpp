#include "model/gguf/settings.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/gguf/file.hpp"
#include "model/family.hpp"
#include "model/matching.hpp"
#include "support/error.hpp"

namespace ck::gguf {
namespace {

// Some converters write these, and they have no bearing on what these architectures compute.
constexpr std::array idle_keys{"rope.scaling.finetuned", "rope.scaling.original_context_length",
                               "tensor_data_layout", "use_parallel_residual"};

// Some files hold a multimodal model's other parts too.
constexpr std::array other_modalities{
    "vision.", "audio.", "mm.", "image_token_id", "vision_start_token_id", "vision_end_token_id"};

/// Extends the window to match.
Rope read_scaled_rope(Settings& settings, const Rope& plain, int64_t columns, const RopeKeys& keys,
                      Decoder& decoder) {
  const double factor =
      settings.positive_or("rope.scaling.factor", settings.positive_or("rope.scale_linear", 1));
  const Entry* stated_type = settings.find("rope.scaling.type");
  const std::string_view type = stated_type == nullptr ? "linear" : stated_type->string();
  if (type == "none" || type == "longrope" || (type == "linear" && factor == 1)) return plain;
  const double original_context = settings.positive_or("rope.scaling.original_context_length",
                                                       static_cast<double>(decoder.stated_window));
  decoder.context_window = scaled_window(decoder.stated_window, original_context, factor);
  if (type == "linear") return {plain.theta, std::vector(columns / 2, factor)};
  if (type != "yarn")
    fail("RoPE scaling of type \"{:.80}\" is not supported; none, linear, yarn and longrope are", type);
  RopeBlend yarn{.factor = factor, .original_context = original_context};
  yarn.many_turns = settings.positive_or("rope.scaling.yarn_beta_fast", yarn.many_turns);
  yarn.few_turns = settings.positive_or("rope.scaling.yarn_beta_slow", yarn.few_turns);
  yarn.truncate = settings.boolean_or("rope.scaling.yarn_truncate", keys.truncates_yarn);
  for (const char* key : {"rope.scaling.yarn_ext_factor", "rope.scaling.yarn_attn_factor"}) {
    if (settings.positive_or(key, 1) != 1) settings.at(key).reject("this setting is not supported");
  }
  Rope rope = blended_rope(yarn, plain.theta, columns);
  // transformers' mscale_all_dim. Its mscale is not stored, and llama.cpp takes it for 1.
  if (const double below = settings.positive_or("rope.scaling.yarn_log_multiplier", 0); below != 0)
    rope.magnitude /= yarn_growth(factor, below);
  return rope;
}

/// A tensor with a divisor for each frequency. Empty if there is none.
std::vector<double> stored_divisors(const File& file, const std::string& name, int64_t frequencies) {
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end()) return {};
  const StoredTensor& tensor = found->second;
  if (tensor.dtype != DType::fp32 || tensor.shape != Shape{frequencies})
    fail("tensor '{}' must be F32 of shape [{}]", name, frequencies);
  std::vector<float> divisors(frequencies);
  tensor.read(0, frequencies, reinterpret_cast<std::byte*>(divisors.data()));
  return {divisors.begin(), divisors.end()};
}

// Llama 3's scaling and LongRoPE come as tensors.
void apply_stored_divisors(Settings& settings, int64_t frequencies, Rope& rope) {
  const File& file = settings.file();
  if (const auto divisors = stored_divisors(file, "rope_freqs.weight", frequencies); !divisors.empty()) {
    rope.divisors.resize(frequencies, 1);
    for (int64_t i = 0; i < frequencies; ++i) rope.divisors[i] *= divisors[i];
    rope.blend = recognise_llama3(rope.divisors, rope.theta);
  }
  const std::vector<double> short_divisors = stored_divisors(file, "rope_factors_short.weight", frequencies);
  rope.long_divisors = stored_divisors(file, "rope_factors_long.weight", frequencies);
  const Entry* type = settings.find("rope.scaling.type");
  if (short_divisors.empty() && rope.long_divisors.empty() &&
      (type == nullptr || type->string() != "longrope"))
    return;
  if (short_divisors.empty() || rope.long_divisors.empty() || !rope.divisors.empty())
    fail("LongRoPE needs the tensors rope_factors_short and rope_factors_long, and no other scaling");
  rope.divisors = short_divisors;
  rope.long_from = settings.at("rope.scaling.original_context_length").integer(1, max_positions);
}

}  // namespace

Settings::Settings(const File& file, const Family& family)
    : file_(file),
      family_(family),
      prefix_(std::string(file.metadata.at("general.architecture").string()) + "."),
      parts_(family.stored_parts(Format::gguf)) {}

const Entry* Settings::find(const char* key) {
  return file_.metadata.find(*asked_.insert(prefix_ + key).first);
}

const Entry& Settings::at(const char* key) { return file_.metadata.at(*asked_.insert(prefix_ + key).first); }

int64_t Settings::size_or(const char* key, int64_t fallback, int64_t max) {
  const Entry* entry = find(key);
  return entry == nullptr ? fallback : entry->integer(1, max);
}

double Settings::positive_or(const char* key, double fallback) {
  const Entry* entry = find(key);
  if (entry == nullptr || entry->number() == 0) return fallback;
  if (entry->number() < 0) entry->reject("must not be negative");
  return entry->number();
}

bool Settings::boolean_or(const char* key, bool fallback) {
  const Entry* entry = find(key);
  return entry == nullptr ? fallback : entry->boolean();
}

double Settings::epsilon(const char* key) {
  const Entry& entry = at(key);
  if (entry.number() < 0) entry.reject("must not be negative");
  return entry.number();
}

int64_t Settings::of_layer(const char* key, int64_t layer, std::optional<int64_t> fallback, int64_t min,
                           int64_t max) {
  if (fallback && find(key) == nullptr) return *fallback;
  const Entry& all = at(key);
  const int64_t size = size_of(all.type);
  const bool by_layer = all.is_list && size != 0 && std::ssize(all.bytes) != size;
  if (by_layer && std::ssize(all.bytes) < (layer + 1) * size)
    all.reject(fmt::format("it has no entry for layer {}", layer));
  const Entry entry = by_layer ? Entry{all.key, all.type, false, all.bytes.substr(layer * size, size)} : all;
  // A switch may be a boolean, but a size that cannot be 0 is a number.
  if (entry.type == ValueType::boolean && min == 0) return std::min<int64_t>(entry.is_off() ? 0 : 1, max);
  return entry.integer(min, max);
}

void Settings::ignore(std::string_view start) {
  const std::string whole = prefix_ + std::string(start);
  for (const auto& entry : file_.metadata.entries) {
    if (entry.first.starts_with(whole)) asked_.insert(entry.first);
  }
}

void Settings::ignore_attention() {
  if (!boolean_or("attention.causal", true))
    at("attention.causal").reject("bidirectional models are not supported");
  for (const char* start : {"attention.", "rope."}) ignore(start);
}

bool Settings::stores(const char* part, const char* suffix, int64_t layer) const {
  const auto known = parts_.find(part);
  if (known == parts_.end()) return false;
  const auto stored = [&](const std::string& name) {
    return find_stored(name, {&family_, 1}, file_.tensors);
  };
  return known->second.find(static_cast<int>(layer), suffix, stored).tensor != nullptr;
}

const StoredTensor& Settings::tensor(const char* part) const {
  const std::string name = parts_.at(part).name + ".weight";
  const auto found = file_.tensors.find(name);
  if (found == file_.tensors.end()) fail("there is no tensor '{}'", name);
  return found->second;
}

Decoder Settings::decoder() {
  const std::string name = parts_.at("embedding").name + ".weight";
  const auto embedding = file_.tensors.find(name);
  if (embedding == file_.tensors.end() || embedding->second.shape.size() != 2)
    fail("there is no matrix '{}'", name);
  Decoder model{
      .vocab_size = size_or("vocab_size", std::clamp<int64_t>(embedding->second.shape[0], 1, max_width)),
      .hidden_size = hidden_size(),
      .context_window = at("context_length").integer(1, max_positions),
      .tied_head = !stores("head")};
  for (int64_t block = layer_count(); block < at("block_count").integer(1, max_layers); ++block)
    model.idle_tensors.push_back(fmt::format("blk.{}.", block));
  return model;
}

Decoder Settings::rms_decoder() {
  Decoder model = decoder();
  model.norm = {Norm::Kind::rms, epsilon("attention.layer_norm_rms_epsilon")};
  return model;
}

int64_t Settings::layer_count() {
  const int64_t blocks = at("block_count").integer(1, max_layers);
  return blocks - of_layer("nextn_predict_layers", 0, 0, 0, blocks - 1);
}

Attention Settings::attention(int64_t layer) {
  if (!boolean_or("attention.causal", true))
    at("attention.causal").reject("bidirectional attention is not supported in this architecture");
  return any_attention(layer);
}

Attention Settings::two_way_attention(int64_t layer) {
  if (boolean_or("attention.causal", false))
    at("attention.causal").reject("causal attention is not supported in this architecture");
  Attention block = any_attention(layer);
  block.two_way = true;
  if (block.window != 0) block.window = two_way_window(block.window);
  return block;
}

Attention Settings::any_attention(int64_t layer) {
  Attention block{.heads = of_layer("attention.head_count", layer)};
  block.kv_heads = of_layer("attention.head_count_kv", layer, block.heads);
  if (block.heads % block.kv_heads != 0)
    fail("head_count_kv {} does not divide head_count {}", block.kv_heads, block.heads);
  block.head_dim = size_or("attention.key_length", hidden_size() / block.heads);
  if (block.head_dim == 0 || block.head_dim > max_head_dim)
    fail("a head has {} elements; expected 1 to {}", block.head_dim, max_head_dim);
  if (size_or("attention.value_length", block.head_dim) != block.head_dim)
    at("attention.value_length").reject("values of another length than keys are not supported");
  if (const Entry* window = find("attention.sliding_window"))
    block.window = window->integer(0, max_positions);
  if (const double scale = positive_or("attention.scale", 0); scale != 0) block.scale = scale;
  block.fused_qkv = stores("qkv", ".weight", layer);
  block.qkv_bias = stores(block.fused_qkv ? "qkv" : "q", ".bias", layer);
  block.out_bias = stores("attention_out", ".bias", layer);
  return block;
}

bool Settings::slides(int64_t layer, int64_t default_period) {
  constexpr const char* key = "attention.sliding_window_pattern";
  const Entry* pattern = find(key);
  if (pattern != nullptr && pattern->is_list) return of_layer(key, layer, {}, 0, 1) != 0;
  const int64_t period = of_layer(key, layer, default_period, 0, max_layers);
  return period == 0 || (layer + 1) % period != 0;
}

Mlp Settings::mlp(const char* activation, int64_t layer) {
  return {.width = of_layer("feed_forward_length", layer),
          .activation = activation,
          .bias = stores("up", ".bias", layer)};
}

Mlp Settings::gated_mlp(const char* activation, int64_t layer) {
  Mlp block = mlp(activation, layer);
  block.gated = true;
  return block;
}

Experts Settings::experts(int64_t layer) {
  Experts block{.count = at("expert_count").integer(1, max_experts)};
  block.chosen = at("expert_used_count").integer(1, block.count);
  // Where there is no dense layer, some files have the one key and some the other.
  const bool has_own = find("expert_feed_forward_length") != nullptr;
  find("feed_forward_length");
  block.width = of_layer(has_own ? "expert_feed_forward_length" : "feed_forward_length", layer);
  block.bias = stores("expert_down", ".bias", layer);
  block.router_bias = stores("router", ".bias", layer);
  return block;
}

std::shared_ptr<const Rope> Settings::rope(int64_t head_dim, Decoder& model, const RopeKeys& keys) {
  const int64_t columns = size_or(keys.columns, head_dim);
  if (columns > head_dim || (columns < head_dim && !keys.may_be_partial))
    at(keys.columns).reject("partial rotary embeddings are not supported in this architecture");
  if (columns % 2 != 0) fail("a head has {} elements that turn, but RoPE needs an even number", columns);
  if (model.stated_window == 0) model.stated_window = model.context_window;
  Rope read{positive_or(keys.theta, keys.default_theta)};
  if (keys.scaled) {
    read = read_scaled_rope(*this, read, columns, keys, model);
    read.magnitude *= positive_or("rope.scaling.attn_factor", 1);
    apply_stored_divisors(*this, columns / 2, read);
  }
  if (!read.is_usable()) fail("its RoPE settings give no usable frequencies");
  if (columns != head_dim) read.columns = columns;
  return std::make_shared<const Rope>(std::move(read));
}

void Settings::refuse_the_rest() {
  for (const char* key : idle_keys) find(key);
  for (const char* start : other_modalities) ignore(start);
  for (const auto& [key, entry] : file_.metadata.entries) {
    // Weights with these keys are stored rotated.
    const bool matters = key.starts_with(prefix_) || key.starts_with("prism.hadamard.");
    if (matters && !asked_.contains(key) && !entry.is_off()) entry.reject("this setting is not supported");
  }
}

int64_t Settings::hidden_size() { return at("embedding_length").integer(1, max_width); }

}  // namespace ck::gguf
