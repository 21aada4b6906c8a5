#include "model/blocks/embedding.hpp"

#include "ir/encoder_names.hpp"

namespace ck {

Activation add_embedding(GraphBuilder& builder) {
  const Decoder& decoder = builder.decoder();
  builder.graph().meta["has_pos_emb"] = decoder.learned_positions;
  if (decoder.padding_id) builder.graph().meta["pad_token_id"] = *decoder.padding_id;
  const std::string rows = builder.dimension(names::tokens, 1);
  const std::string width = builder.dimension("embed", decoder.hidden_size, "hidden_size");
  for (const char* input : {names::tokens, names::positions}) builder.token_input(input);

  const auto look_up = [&](const char* name, const std::string& entries, const char* ids,
                           const Slice& slice = {}) {
    const std::string table = builder.weight(name, ".weight", {{entries}, {width}}, slice);
    return builder.node({name, rows, width}, "embedding", {{"table", table}, {"ids", ids}});
  };
  Activation tokens =
      look_up("embedding", builder.dimension("vocab", decoder.vocab_size, "vocab_size"), names::tokens);
  tokens = builder.scaled("scaled_embedding", tokens, "embedding_multiplier", decoder.embedding_scale);
  if (decoder.token_types != 0) {
    const Activation types = look_up("type_embedding", builder.dimension("types", decoder.token_types),
                                     builder.token_input(names::token_types));
    tokens = builder.binary("typed_embedding", "add", tokens, types);
  }
  if (decoder.learned_positions) {
    Slice used;
    if (decoder.first_position != 0)
      used = {.first_row = decoder.first_position,
              .total_rows = decoder.first_position + decoder.context_window};
    const Activation positions =
        look_up("position_embedding", builder.dimension("max_positions", decoder.context_window),
                names::positions, used);
    tokens = builder.binary("positioned_embedding", "add", tokens, positions);
  }
  return decoder.embedding_norm ? add_norm(builder, "embedding_norm", tokens) : tokens;
}

}  // namespace ck
