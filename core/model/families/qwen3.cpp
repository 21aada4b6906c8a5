#include "model/families/qwen2.hpp"

namespace ck::families::qwen3 {
namespace {

// The words that the rerankers were trained with.
constexpr std::string_view pair_template =
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    "Instruct provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n"
    "<|im_start|>user\n<Instruct>: {prompt}\n<Query>: {query}\n<Document>: {document}<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n";
constexpr std::string_view pair_prompt =
    "Given a web search query, retrieve relevant passages that answer the query";

Decoder read_config(const Json& config) {
  if (config.boolean_or("use_bidirectional_attention", false))
    config.at("use_bidirectional_attention")
        .reject("bidirectional attention is not supported in this family");
  const bool bias = config.boolean_or("attention_bias", false);
  llama::Variant variant = qwen2::variant_of(config);
  variant.default_head_dim = 128;
  variant.attention = {.qk_norm = true, .qkv_bias = bias, .out_bias = bias};
  return llama::read_variant(config, variant);
}

Decoder read_gguf(gguf::Settings& settings) { return llama::read_gguf_variant(settings, {.qk_norm = true}); }

void write_gguf(gguf::Description& out) { llama::write_gguf_variant(out, "qwen3"); }

}  // namespace

Family describe() {
  return llama::with_layout({.name = "qwen3",
                             .read_config = read_config,
                             .gguf_architecture = "qwen3",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf,
                             .read_classifier = llama::read_classifier,
                             .pair_template = pair_template,
                             .pair_prompt = pair_prompt,
                             .parts = llama::joined(llama::qk_norm_parts, llama::readout_parts)});
}

}  // namespace ck::families::qwen3
