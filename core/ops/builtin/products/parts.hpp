// What the products with a weight matrix share.
#pragma once

#include "ir/graph_editor.hpp"
#include "ops/builtin/parts.hpp"

namespace ck::builtin {

inline double matrix_flops(const OpInstance& op) { return 2 * product(op, "tnk"); }

inline OpCases projection_cases() {
  return {.sizes = {rows(), width('n', 1536), depth('k')},
          .corners = {{.sizes = {{'t', 263}, {'n', 70}, {'k', 131}}}}};
}

/// The rows of a product that sums over them.
inline FreeSize summed_rows() { return batch({130, 256, 513, 1031}); }

/// The numbers of the arguments of one linear map.
struct Projection {
  size_t input;
  size_t weight;
  size_t bias;
};

inline void project_back(Differentiation& d, Projection args, const std::string& d_out) {
  if (d_out.empty()) return;
  if (d.wants(args.input)) {
    const std::string earlier = d.take_terms(args.input);
    d.emit("linear_input_backward",
           {{"d_out", d_out},
            {"weight", d.value(args.weight)},
            {"residual", earlier},
            {"d_input", d.new_term(args.input)}},
           {});
  }
  if (d.wants(args.weight)) {
    d.emit("linear_weight_backward",
           {{"d_out", d_out}, {"input", d.value(args.input)}, {"d_weight", d.running_sum(args.weight)}}, {});
  }
  if (d.wants(args.bias))
    d.emit("bias_backward", {{"d_out", d_out}, {"d_bias", d.running_sum(args.bias)}}, {});
}

/// A fused op keeps no sums from before its activation, so they are computed again.
inline std::string project_again(Differentiation& d, Projection args, size_t out) {
  std::string sums = d.scratch(out);
  d.emit("linear",
         {{"input", d.value(args.input)},
          {"weight", d.value(args.weight)},
          {"bias", d.value(args.bias)},
          {"out", sums}},
         {});
  return sums;
}

/// The "linear" node without a residual whose result goes to `arg` of `reader` and nowhere else.
inline const Node* linear_into(const Node& reader, std::string_view arg, const Dataflow& flow) {
  const Node* source = flow.private_source(reader, arg);
  return source != nullptr && source->op == "linear" && source->bound("residual").empty() ? source : nullptr;
}

}  // namespace ck::builtin
