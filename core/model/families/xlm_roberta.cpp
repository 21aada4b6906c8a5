#include "model/families/bert.hpp"

namespace ck::families::xlm_roberta {
namespace {

Decoder read_config(const Json& config) {
  Decoder model = bert::read_variant(config, config.string_or("model_type", "") == "roberta" ? 50265 : 30522);
  // Positions start after the padding token's id.
  const std::optional<Json> padding = config.find("pad_token_id");
  model.first_position = (padding ? padding->integer(0, max_width) : 1) + 1;
  model.context_window -= model.first_position;
  if (model.context_window < 1)
    config.reject("max_position_embeddings leaves no position after pad_token_id");
  return model;
}

}  // namespace

Family describe() {
  return bert::with_layout(
      {.name = "xlm-roberta",
       .other_names = {"roberta", "camembert"},
       .read_config = read_config,
       .write_gguf = bert::write_gguf,
       .parts = {{"classifier_dense", "classifier.dense"}, {"classifier", "classifier.out_proj"}},
       .body_prefix = "roberta."});
}

}  // namespace ck::families::xlm_roberta
