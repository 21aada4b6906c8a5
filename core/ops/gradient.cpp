#include "ops/gradient.hpp"

#include <ckernel/training_ops.h>

#include "support/error.hpp"

namespace ck::gradients {
namespace {

struct Projection {
  size_t input;
  size_t weight;
  size_t bias;
};

void refuse_gradient(const Differentiation& d, size_t arg) {
  if (d.wants(arg)) fail("there is no gradient by its argument '{}'", d.op().spec->args[arg].name);
}

void project_back(Differentiation& d, Projection args, const std::string& d_out) {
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

// A fused op keeps no sums from before its activation, so they are computed again.
std::string project_again(Differentiation& d, Projection args, size_t out) {
  std::string sums = d.scratch(out);
  d.emit("linear",
         {{"input", d.value(args.input)},
          {"weight", d.value(args.weight)},
          {"bias", d.value(args.bias)},
          {"out", sums}},
         {});
  return sums;
}

}  // namespace

void embedding(Differentiation& d) {
  d.emit("embedding_backward",
         {{"d_out", d.gradient(CK_EMBEDDING_OUT)},
          {"ids", d.value(CK_EMBEDDING_IDS)},
          {"d_table", d.running_sum(CK_EMBEDDING_TABLE)}},
         {});
}

void last_rows(Differentiation& d) {
  if (d.op().extents.at('r') != d.op().extents.at('t')) fail("there is no gradient unless it keeps all rows");
  d.add_term(CK_LAST_ROWS_INPUT, d.gradient(CK_LAST_ROWS_OUT));
}

void add(Differentiation& d) {
  for (const size_t arg : {CK_BINARY_A, CK_BINARY_B}) d.add_term(arg, d.gradient(CK_BINARY_OUT));
}

void mul(Differentiation& d) {
  for (const auto& [arg, other] :
       {std::pair{CK_BINARY_A, CK_BINARY_B}, std::pair{CK_BINARY_B, CK_BINARY_A}}) {
    if (!d.wants(arg)) continue;
    d.emit("mul", {{"a", d.gradient(CK_BINARY_OUT)}, {"b", d.value(other)}, {"out", d.new_term(arg)}}, {});
  }
}

void activation(Differentiation& d) {
  d.emit("activation_backward",
         {{"d_out", d.gradient(CK_ACTIVATION_OUT)},
          {"input", d.value(CK_ACTIVATION_INPUT)},
          {"factor", d.value(CK_ACTIVATION_FACTOR)},
          {"d_input", d.new_term(CK_ACTIVATION_INPUT)},
          {"d_factor", d.wants(CK_ACTIVATION_FACTOR) ? d.new_term(CK_ACTIVATION_FACTOR) : ""}},
         d.attrs());
}

void norm(Differentiation& d) {
  const bool has_beta = d.op().operands.size() > CK_NORM_BETA;
  const std::string earlier = d.take_terms(CK_NORM_INPUT);
  d.emit(d.op().spec->name + "_backward",
         {{"d_out", d.gradient(CK_NORM_OUT)},
          {"input", d.value(CK_NORM_INPUT)},
          {"gamma", d.value(CK_NORM_GAMMA)},
          {"residual", earlier},
          {"d_input", d.new_term(CK_NORM_INPUT)},
          {"d_gamma", d.running_sum(CK_NORM_GAMMA)},
          {"d_beta", has_beta ? d.running_sum(CK_NORM_BETA) : ""}},
         d.attrs());
}

void linear(Differentiation& d) {
  constexpr Projection args{CK_LINEAR_INPUT, CK_LINEAR_WEIGHT, CK_LINEAR_BIAS};
  const std::string d_out = d.gradient(CK_LINEAR_OUT);
  d.add_term(CK_LINEAR_RESIDUAL, d_out);
  if (d.op().integer(CK_LINEAR_ACTIVATION) == CK_FUNCTION_NONE) return project_back(d, args, d_out);
  const std::string d_sums = d.scratch(CK_LINEAR_OUT);
  d.emit("activation_backward",
         {{"d_out", d_out}, {"input", project_again(d, args, CK_LINEAR_OUT)}, {"d_input", d_sums}},
         {{"function", d.attrs().at("activation")}});
  project_back(d, args, d_sums);
}

void gated_linear(Differentiation& d) {
  constexpr Projection gate{CK_GATED_INPUT, CK_GATED_GATE_WEIGHT, CK_GATED_GATE_BIAS};
  constexpr Projection up{CK_GATED_INPUT, CK_GATED_UP_WEIGHT, CK_GATED_UP_BIAS};
  const std::string d_gate = d.scratch(CK_GATED_OUT);
  const std::string d_up = d.scratch(CK_GATED_OUT);
  d.emit("activation_backward",
         {{"d_out", d.gradient(CK_GATED_OUT)},
          {"input", project_again(d, gate, CK_GATED_OUT)},
          {"factor", project_again(d, up, CK_GATED_OUT)},
          {"d_input", d_gate},
          {"d_factor", d_up}},
         {{"function", d.attrs().at("activation")}});
  project_back(d, gate, d_gate);
  project_back(d, up, d_up);
}

void qkv_linear(Differentiation& d) {
  for (size_t part = 0; part < 3; ++part) {
    project_back(d, {CK_QKV_INPUT, CK_QKV_WQ + part, CK_QKV_BQ + part}, d.gradient(CK_QKV_Q + part));
  }
}

void rope(Differentiation& d) {
  refuse_gradient(d, CK_ROPE_COS);
  refuse_gradient(d, CK_ROPE_SIN);
  d.emit("rope",
         {{"input", d.gradient(CK_ROPE_OUT)},
          {"cos", d.value(CK_ROPE_COS)},
          {"sin", d.value(CK_ROPE_SIN)},
          {"out", d.new_term(CK_ROPE_INPUT)}},
         {{"inverse", 1 - d.op().integer(CK_ROPE_INVERSE)}});
}

// The gradient passes through the rounding as it is.
void cast(Differentiation& d) {
  const std::string d_out = d.gradient(CK_CAST_OUT);
  if (d.op().real(CK_CAST_SCALE) == 1) return d.add_term(CK_CAST_INPUT, d_out);
  d.emit("cast", {{"input", d_out}, {"out", d.new_term(CK_CAST_INPUT)}}, d.attrs());
}

void packed_attention(Differentiation& d) {
  d.emit("packed_attention_backward",
         {{"q", d.value(CK_PACKED_Q)},
          {"k", d.value(CK_PACKED_K)},
          {"v", d.value(CK_PACKED_V)},
          {"positions", d.value(CK_PACKED_POSITIONS)},
          {"d_out", d.gradient(CK_PACKED_OUT)},
          {"d_q", d.new_term(CK_PACKED_Q)},
          {"d_k", d.new_term(CK_PACKED_K)},
          {"d_v", d.new_term(CK_PACKED_V)}},
         d.attrs());
}

}  // namespace ck::gradients
