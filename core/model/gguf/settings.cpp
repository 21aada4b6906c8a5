#include "model/gguf/settings.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/gguf/file.hpp"
#include "support/error.hpp"

namespace ck::gguf {
namespace {

// Some converters write these, and they have no bearing on what these architectures compute.
constexpr std::array idle_keys{"rope.scaling.finetuned", "rope.scaling.original_context_length",
                               "tensor_data_layout", "use_parallel_residual"};

/// Extends the window to match.
Rope read_scaled_rope(Settings& settings, int64_t head_dim, Decoder& decoder) {
  const double theta = settings.positive_or("rope.freq_base", 10'000);
  const double factor =
      settings.positive_or("rope.scaling.factor", settings.positive_or("rope.scale_linear", 1));
  const Entry* stated_type = settings.find("rope.scaling.type");
  const std::string_view type = stated_type == nullptr ? "linear" : stated_type->string();
  if (type == "none" || (type == "linear" && factor == 1)) return {theta};
  const double original_context = settings.positive_or("rope.scaling.original_context_length",
                                                       static_cast<double>(decoder.context_window));
  decoder.context_window = scaled_window(decoder.context_window, original_context, factor);
  if (type == "linear") return {theta, std::vector(head_dim / 2, factor)};
  if (type != "yarn")
    fail("RoPE scaling of type \"{:.80}\" is not supported; none, linear and yarn are", type);
  RopeBlend yarn{.factor = factor, .original_context = original_context};
  yarn.many_turns = settings.positive_or("rope.scaling.yarn_beta_fast", yarn.many_turns);
  yarn.few_turns = settings.positive_or("rope.scaling.yarn_beta_slow", yarn.few_turns);
  yarn.truncate = settings.boolean_or("rope.scaling.yarn_truncate", yarn.truncate);
  return blended_rope(yarn, theta, head_dim);
}

// Llama 3's scaling comes as a tensor, with a divisor for each frequency.
void apply_stored_divisors(const StoredTensor& tensor, int64_t frequencies, Rope& rope) {
  if (tensor.dtype != DType::fp32 || tensor.shape != Shape{frequencies}) {
    fail("tensor 'rope_freqs.weight' must be F32 of shape [{}]", frequencies);
  }
  std::vector<float> divisors(frequencies);
  tensor.file->read(tensor.offset, std::as_writable_bytes(std::span(divisors)));
  rope.divisors.resize(frequencies, 1);
  for (int64_t i = 0; i < frequencies; ++i) rope.divisors[i] *= divisors[i];
  rope.blend = recognise_llama3(rope.divisors, rope.theta);
}

}  // namespace

Settings::Settings(const File& file, std::string_view architecture, StoredParts parts)
    : file_(file), prefix_(std::string(architecture) + "."), parts_(std::move(parts)) {}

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

Decoder Settings::decoder() {
  const std::string name = tensor_of("embedding", ".weight");
  const auto embedding = file_.tensors.find(name);
  if (embedding == file_.tensors.end() || embedding->second.shape.size() != 2)
    fail("there is no matrix '{}'", name);
  return {.vocab_size = size_or("vocab_size", std::clamp<int64_t>(embedding->second.shape[0], 1, max_width)),
          .hidden_size = hidden_size(),
          .context_window = at("context_length").integer(1, max_positions),
          .tied_head = !stores("head", ".weight")};
}

int64_t Settings::layer_count() { return at("block_count").integer(1, max_layers); }

Attention Settings::attention() {
  Attention block{.heads = at("attention.head_count").integer(1, max_width)};
  block.kv_heads = size_or("attention.head_count_kv", block.heads);
  if (block.heads % block.kv_heads != 0)
    fail("head_count_kv {} does not divide head_count {}", block.kv_heads, block.heads);
  block.head_dim = size_or("attention.key_length", hidden_size() / block.heads);
  if (block.head_dim == 0 || block.head_dim > max_head_dim)
    fail("a head has {} elements; expected 1 to {}", block.head_dim, max_head_dim);
  if (size_or("attention.value_length", block.head_dim) != block.head_dim)
    at("attention.value_length").reject("values of another length than keys are not supported");
  if (!boolean_or("attention.causal", true))
    at("attention.causal").reject("bidirectional attention is not supported");
  if (const Entry* window = find("attention.sliding_window"))
    block.window = window->integer(0, max_positions);
  if (const double scale = positive_or("attention.scale", 0); scale != 0) block.scale = scale;
  block.fused_qkv = stores("qkv", ".weight");
  block.qkv_bias = stores(block.fused_qkv ? "qkv" : "q", ".bias");
  block.out_bias = stores("attention_out", ".bias");
  return block;
}

Mlp Settings::mlp(const char* activation) {
  return {.width = at("feed_forward_length").integer(1, max_width),
          .activation = activation,
          .bias = stores("up", ".bias")};
}

std::shared_ptr<const Rope> Settings::rope(int64_t head_dim, Decoder& model) {
  if (head_dim % 2 != 0) fail("a head has {} elements, but RoPE needs an even number", head_dim);
  if (size_or("rope.dimension_count", head_dim) != head_dim)
    at("rope.dimension_count").reject("partial rotary embeddings are not supported");
  model.stated_window = model.context_window;
  Rope scaled = read_scaled_rope(*this, head_dim, model);
  scaled.magnitude *= positive_or("rope.scaling.attn_factor", 1);
  if (const auto stored = file_.tensors.find("rope_freqs.weight"); stored != file_.tensors.end())
    apply_stored_divisors(stored->second, head_dim / 2, scaled);
  if (!scaled.is_usable()) fail("its RoPE settings give no usable frequencies");
  return std::make_shared<const Rope>(std::move(scaled));
}

void Settings::refuse_the_rest() {
  for (const char* key : idle_keys) find(key);
  for (const auto& [key, entry] : file_.metadata.entries) {
    // Weights with these keys are stored rotated.
    const bool matters = key.starts_with(prefix_) || key.starts_with("prism.hadamard.");
    if (matters && !asked_.contains(key) && !entry.is_off()) entry.reject("this setting is not supported");
  }
}

std::string Settings::tensor_of(const char* part, const char* suffix) const {
  const auto stored = parts_.find(part);
  return stored == parts_.end() ? "" : stored->second.in_layer(0) + suffix;
}

bool Settings::stores(const char* part, const char* suffix) const {
  return parts_.contains(part) && file_.tensors.contains(tensor_of(part, suffix));
}

int64_t Settings::hidden_size() { return at("embedding_length").integer(1, max_width); }

}  // namespace ck::gguf
