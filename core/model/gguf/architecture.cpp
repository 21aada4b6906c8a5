#include "model/gguf/architecture.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "model/families/family.hpp"
#include "support/error.hpp"

namespace ck::gguf {
namespace {

constexpr auto architectures = std::to_array<std::string_view>({"gpt2", "llama", "qwen2", "qwen3"});

// Some converters write these, and they have no bearing on what these architectures compute.
constexpr std::array idle_keys{"rope.scaling.finetuned", "rope.scaling.original_context_length",
                               "tensor_data_layout", "use_parallel_residual"};

/// The keys under the architecture's name. It notes which of them were asked for.
class Settings {
 public:
  Settings(const Metadata& metadata, const std::string& architecture)
      : metadata_(metadata), prefix_(architecture + ".") {}

  const Entry* find(const char* key) { return metadata_.find(*asked_.insert(prefix_ + key).first); }
  const Entry& at(const char* key) { return metadata_.at(*asked_.insert(prefix_ + key).first); }

  int64_t size_or(const char* key, int64_t fallback, int64_t max = max_width) {
    const Entry* entry = find(key);
    return entry == nullptr ? fallback : entry->integer(1, max);
  }

  /// A zero counts as absent.
  double positive_or(const char* key, double fallback) {
    const Entry* entry = find(key);
    if (entry == nullptr || entry->number() == 0) return fallback;
    if (entry->number() < 0) entry->reject("must not be negative");
    return entry->number();
  }

  bool boolean_or(const char* key, bool fallback) {
    const Entry* entry = find(key);
    return entry == nullptr ? fallback : entry->boolean();
  }

  void refuse_the_rest() {
    for (const char* key : idle_keys) find(key);
    for (const auto& [key, entry] : metadata_.entries) {
      // Weights with these keys are stored rotated.
      const bool matters = key.starts_with(prefix_) || key.starts_with("prism.hadamard.");
      if (matters && !asked_.contains(key) && !entry.is_off()) entry.reject("this setting is not supported");
    }
  }

 private:
  const Metadata& metadata_;
  std::string prefix_;
  std::set<std::string> asked_;
};

std::string read_architecture(const Metadata& metadata) {
  if (const std::string_view type = metadata.string_or("general.type", "model"); type != "model") {
    fail("general.type is \"{:.80}\", so this is not a whole model", type);
  }
  const std::string_view name = metadata.at("general.architecture").string();
  if (std::ranges::find(architectures, name) == architectures.end()) {
    fail("the architecture \"{:.80}\" is not supported; ckernel runs these: {}", name,
         fmt::join(architectures, ", "));
  }
  return std::string(name);
}

void read_sizes(Settings& settings, const File& file, Decoder& decoder) {
  const auto embedding = file.tensors.find("token_embd.weight");
  if (embedding == file.tensors.end() || embedding->second.shape.size() != 2) {
    fail("there is no matrix 'token_embd.weight'");
  }
  decoder.vocab_size =
      settings.size_or("vocab_size", std::clamp<int64_t>(embedding->second.shape[0], 1, max_width));
  decoder.hidden_size = settings.at("embedding_length").integer(1, max_width);
  decoder.intermediate_size = settings.at("feed_forward_length").integer(1, max_width);
  decoder.context_window = settings.at("context_length").integer(1, max_positions);
  decoder.stated_window = decoder.context_window;
  decoder.layers.resize(settings.at("block_count").integer(1, max_layers));
}

void read_attention(Settings& settings, Decoder& decoder) {
  decoder.num_heads = settings.at("attention.head_count").integer(1, max_width);
  decoder.num_kv_heads = settings.size_or("attention.head_count_kv", decoder.num_heads);
  if (decoder.num_heads % decoder.num_kv_heads != 0) {
    fail("head_count_kv {} does not divide head_count {}", decoder.num_kv_heads, decoder.num_heads);
  }
  const int64_t usual_head_dim = decoder.hidden_size / decoder.num_heads;
  decoder.head_dim = settings.size_or("attention.key_length", usual_head_dim);
  if (decoder.head_dim == 0 || decoder.head_dim > max_head_dim) {
    fail("a head has {} elements; expected 1 to {}", decoder.head_dim, max_head_dim);
  }
  if (settings.size_or("attention.value_length", decoder.head_dim) != decoder.head_dim) {
    settings.at("attention.value_length").reject("values of another length than keys are not supported");
  }
  if (!settings.boolean_or("attention.causal", true)) {
    settings.at("attention.causal").reject("bidirectional attention is not supported");
  }
  const Entry* window = settings.find("attention.sliding_window");
  decoder.sliding_window = window == nullptr ? 0 : window->integer(0, max_positions);
  DecoderLayer layer{.sliding = decoder.sliding_window != 0};
  if (const double scale = settings.positive_or("attention.scale", 0); scale != 0) layer.scale = scale;
  std::ranges::fill(decoder.layers, layer);
}

/// Extends the window to match.
Rope read_scaled_rope(Settings& settings, Decoder& decoder) {
  const double theta = settings.positive_or("rope.freq_base", 10'000);
  const double factor =
      settings.positive_or("rope.scaling.factor", settings.positive_or("rope.scale_linear", 1));
  const Entry* stated_type = settings.find("rope.scaling.type");
  const std::string_view type = stated_type == nullptr ? "linear" : stated_type->string();
  if (type == "none" || (type == "linear" && factor == 1)) return {theta};
  const double original_context = settings.positive_or("rope.scaling.original_context_length",
                                                       static_cast<double>(decoder.context_window));
  decoder.context_window = scaled_window(decoder.context_window, original_context, factor);
  if (type == "linear") return {theta, std::vector(decoder.head_dim / 2, factor)};
  if (type != "yarn")
    fail("RoPE scaling of type \"{:.80}\" is not supported; none, linear and yarn are", type);
  RopeBlend yarn{.factor = factor, .original_context = original_context};
  yarn.many_turns = settings.positive_or("rope.scaling.yarn_beta_fast", yarn.many_turns);
  yarn.few_turns = settings.positive_or("rope.scaling.yarn_beta_slow", yarn.few_turns);
  yarn.truncate = settings.boolean_or("rope.scaling.yarn_truncate", yarn.truncate);
  return blended_rope(yarn, theta, decoder.head_dim);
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

Rope read_rope(Settings& settings, const File& file, Decoder& decoder) {
  if (decoder.head_dim % 2 != 0)
    fail("a head has {} elements, but RoPE needs an even number", decoder.head_dim);
  if (settings.size_or("rope.dimension_count", decoder.head_dim) != decoder.head_dim) {
    settings.at("rope.dimension_count").reject("partial rotary embeddings are not supported");
  }
  Rope rope = read_scaled_rope(settings, decoder);
  rope.magnitude *= settings.positive_or("rope.scaling.attn_factor", 1);
  if (const auto stored = file.tensors.find("rope_freqs.weight"); stored != file.tensors.end()) {
    apply_stored_divisors(stored->second, decoder.head_dim / 2, rope);
  }
  if (!rope.is_usable()) fail("its RoPE settings give no usable frequencies");
  return rope;
}

// Whether there are biases, a fused projection or a head of its own is told by the tensors alone.
void read_parts(const File& file, Decoder& decoder) {
  PartNames& parts = decoder.parts;
  parts = {.embedding = "token_embd",
           .layers = "blk.",
           .attention_norm = "attn_norm",
           .q = "attn_q",
           .k = "attn_k",
           .v = "attn_v",
           .attention_out = "attn_output",
           .mlp_norm = "ffn_norm",
           .gate = "ffn_gate",
           .up = "ffn_up",
           .down = "ffn_down",
           .final_norm = "output_norm",
           .head = "output"};
  if (file.tensors.contains("blk.0.attn_qkv.weight")) parts.qkv = "attn_qkv";
  decoder.qkv_bias = file.tensors.contains(parts.qkv.empty() ? "blk.0.attn_q.bias" : "blk.0.attn_qkv.bias");
  decoder.attention_out_bias = file.tensors.contains("blk.0.attn_output.bias");
  decoder.mlp_bias = file.tensors.contains("blk.0.ffn_up.bias");
  decoder.tied_head = !file.tensors.contains("output.weight");
}

double read_epsilon(const Entry& entry) {
  if (entry.number() < 0) entry.reject("must not be negative");
  return entry.number();
}

void complete_gpt2(Settings& settings, Decoder& decoder) {
  decoder.norm = Norm::layer;
  decoder.norm_eps = read_epsilon(settings.at("attention.layer_norm_epsilon"));
  decoder.activation = "gelu_tanh";
  decoder.parts.position_embedding = "position_embd";
  decoder.parts.gate.clear();
}

void complete_llama_layout(Settings& settings, const File& file, Decoder& decoder) {
  decoder.norm_eps = read_epsilon(settings.at("attention.layer_norm_rms_epsilon"));
  decoder.activation = "silu";
  decoder.rope = read_rope(settings, file, decoder);
  // llama.cpp rotates neighbours for Llama, and so its converter reorders the rows. For Qwen it does not.
  decoder.interleaved_qk = decoder.family == "llama";
  if (decoder.family == "qwen3") {
    decoder.parts.q_norm = "attn_q_norm";
    decoder.parts.k_norm = "attn_k_norm";
  }
}

}  // namespace

Decoder read_decoder(const File& file) {
  return about(file.path.string(), [&] {
    Decoder decoder{.family = read_architecture(file.metadata)};
    Settings settings(file.metadata, decoder.family);
    read_sizes(settings, file, decoder);
    read_attention(settings, decoder);
    read_parts(file, decoder);
    if (decoder.family == "gpt2") {
      complete_gpt2(settings, decoder);
    } else {
      complete_llama_layout(settings, file, decoder);
    }
    settings.refuse_the_rest();
    return decoder;
  });
}

}  // namespace ck::gguf
