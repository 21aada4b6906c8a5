#include "model/blocks/readout.hpp"

#include <algorithm>

#include "ir/encoder_names.hpp"
#include "model/blocks/builder.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// Makes the last node's result an output of the graph.
Activation as_output(GraphBuilder& builder, Activation last, const char* name) {
  Graph& graph = builder.graph();
  Buffer& buffer = *std::ranges::find(graph.buffers, last.buffer, &Buffer::name);
  buffer.role = Role::output;
  buffer.layer = no_layer;
  buffer.name = graph.nodes.back().bindings.back().buffer = last.buffer = name;
  return last;
}

int64_t columns_of(GraphBuilder& builder, const Activation& input) {
  return builder.graph().dimensions.at(input.width);
}

Activation add_pooling(GraphBuilder& builder, const std::vector<std::string>& modes,
                       const Activation& hidden) {
  const std::string texts = builder.dimension(names::texts, 1);
  builder.buffer({.name = names::spans,
                  .role = Role::input,
                  .dtype = DType::int32,
                  .shape = {{texts}, {builder.dimension("span_ends", 2)}}});
  Activation pooled;
  for (int64_t count = 1; const std::string& mode : modes) {
    std::vector<Binding> inputs{{"input", hidden.buffer}, {"spans", names::spans}};
    if (mode == "weighted_mean") inputs.push_back({"positions", names::positions});
    Activation out{"pooled", texts, hidden.width};
    if (count > 1) {
      inputs.push_back({"before", pooled.buffer});
      out.buffer = fmt::format("pooled_{}", count);
      out.width = builder.dimension("pooled", count * columns_of(builder, hidden));
    }
    pooled = builder.node(out, "pool", std::move(inputs), {{"mode", mode}});
    ++count;
  }
  return pooled;
}

Activation add_step(GraphBuilder& builder, const Readout::Dense& dense, const Activation& input) {
  const bool keeps_width = dense.width == columns_of(builder, input);
  const std::string width = keeps_width ? input.width : builder.dimension(dense.part, dense.width);
  Activation out = builder.linear(dense.part, input, width, dense.bias);
  if (dense.activation == "tanh") {
    out = builder.unary(dense.part + "_activated", "scale", out, {}, {{"cap", 1.0}});
  } else if (!dense.activation.empty()) {
    out = builder.activated(dense.part + "_activated", out, dense.activation);
  }
  if (!dense.residual) return out;
  return builder.binary(dense.part + "_sum", "add", out,
                        keeps_width ? input : builder.linear(dense.part + "_residual", input, width, false));
}

Activation add_step(GraphBuilder& builder, const Readout::Normed& normed, const Activation& input) {
  return add_norm(builder, normed.norm, normed.part, input);
}

Activation add_step(GraphBuilder& builder, const Readout::UnitLength&, const Activation& input) {
  return builder.unary(input.buffer + "_normalized", "l2_normalize", input, {});
}

Activation add_step(GraphBuilder& builder, const Readout::FirstColumns& first, const Activation& input) {
  if (first.count >= columns_of(builder, input)) return input;
  return builder.node({"truncated", input.rows, builder.dimension("truncated", first.count)}, "columns",
                      {{"input", input.buffer}});
}

Activation add_step(GraphBuilder& builder, const Readout::Verdict& verdict, const Activation& input) {
  const Decoder& model = builder.decoder();
  const auto logit = [&](const char* name, int64_t row) {
    const bool own = verdict.classifier_rows != 0;
    return builder.linear(name, input, builder.dimension("one", 1), false,
                          {.part = own ? "classifier" : (model.tied_head ? "embedding" : "head"),
                           .first_row = row,
                           .total_rows = own ? verdict.classifier_rows : model.vocab_size});
  };
  if (model.logit_cap != 0) fail("scores from capped logits are not supported");
  Activation yes = logit("yes", verdict.yes);
  if (!verdict.no) return yes;
  return builder.binary("verdict", "add", yes,
                        builder.unary("minus_no", "scale", logit("no", *verdict.no), {}, {{"factor", -1.0}}));
}

}  // namespace

void Readout::add_nodes(GraphBuilder& builder, const Activation& hidden) const {
  Activation result = add_pooling(builder, pooling, as_output(builder, hidden, names::hidden));
  for (const Step& step : steps)
    result = std::visit([&](const auto& kind) { return add_step(builder, kind, result); }, step);
  as_output(builder, result, settings.labels.empty() ? names::embeddings : names::scores);
  settings.record_in(builder.graph());
}

}  // namespace ck
