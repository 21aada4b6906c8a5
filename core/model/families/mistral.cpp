#include "model/families/family.hpp"

namespace ck {

Decoder read_mistral(const Json& config) {
  const int64_t sliding_window = read_nullable_size(config, "sliding_window", 4096, max_positions);
  return read_llama_variant(config, {.default_vocab_size = 32000,
                                     .default_intermediate_size = 14336,
                                     .default_context_window = 131072,
                                     .default_kv_heads = 8,
                                     .sliding_window = sliding_window});
}

}  // namespace ck
