#include "model/blocks/head.hpp"

namespace ck {

void add_head(GraphBuilder& builder, const Activation& hidden) {
  const Decoder& decoder = builder.decoder();
  Graph& graph = builder.graph();
  graph.meta["tie_word_embeddings"] = decoder.tied_head;
  const std::string rows = builder.dimension(names::output_tokens, 1);
  const std::string vocab = builder.dimension("vocab", decoder.vocab_size);
  const Activation last =
      builder.node({"last_rows", rows, hidden.width}, "last_rows", {{"input", hidden.buffer}});
  const Activation normed =
      decoder.streams ? decoder.streams->merge(builder, last) : add_norm(builder, "final_norm", last);
  // The scale comes before the head, where there are fewer numbers.
  const Activation input =
      builder.scaled("scaled_final_norm", normed, "logit_multiplier", decoder.logit_scale);
  const std::string matrix = builder.weight("head", ".weight", {{vocab}, {input.width}});
  if (decoder.tied_head) {
    graph.buffers.back().source.reset();
    graph.buffers.back().alias_of = "embedding.weight";
  }
  const bool capped = decoder.logit_cap != 0;
  const Activation sums = builder.node({capped ? "head" : names::logits, rows, vocab}, "linear",
                                       {{"input", input.buffer}, {"weight", matrix}});
  if (capped)
    builder.unary(names::logits, "scale", sums, {},
                  {{"cap", builder.setting("final_logit_softcapping", decoder.logit_cap)}});
  graph.buffers.back().role = Role::output;
}

}  // namespace ck
