// The specs of the ops that only training needs. <ckernel/training_ops.h> says what each computes.
#include <algorithm>

#include <ckernel/training_ops.h>

#include "ops/gradient.hpp"
#include "ops/spec_parts.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

using namespace spec_parts;

double matrix_flops(const OpInstance& op) { return 2 * product(op, "tnk"); }

OpSpec cast() {
  return {.name = "cast",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te"))},
          .attrs = {{.name = "scale", .fallback = 1.0, .sample = -0.375}},
          .loops = "t",
          .gradient = gradients::cast};
}

// Where sequences start is data, so the cost is that of sequences of a usual length.
double visible_rows(const OpInstance& op) {
  constexpr double usual_length = 512;
  const auto window = static_cast<double>(op.integer(CK_ATTENTION_WINDOW));
  const double causal = (std::min(product(op, "t"), usual_length) + 1) / 2;
  return window == 0 ? causal : std::min(causal, window);
}

OpSpec packed_attention() {
  return {.name = "packed_attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 0), out("out", "tw")},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine_heads,
          .flops = [](const OpInstance& op) { return 4 * product(op, "tw") * visible_rows(op); },
          .gradient = gradients::packed_attention};
}

OpSpec packed_attention_backward() {
  return {.name = "packed_attention_backward",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 0), in("d_out", "tw"),
                   out("d_q", "tw"), out("d_k", "tu"), out("d_v", "tu")},
          .attrs = attention_attrs(),
          .loops = "t",
          .refine = refine_heads,
          .flops = [](const OpInstance& op) { return 10 * product(op, "tw") * visible_rows(op); }};
}

OpSpec linear_cross_entropy() {
  return {.name = "linear_cross_entropy",
          .args = {or_bf16(in("input", "tk")), or_bf16(in("weight", "nk")), indices("labels", 'n'),
                   in("shares", "t"), out("loss", "t"), maybe(out("d_input", "tk")),
                   maybe(updated("d_weight", "nk"))},
          .loops = "t",
          .flops = [](const OpInstance& op) {
            return matrix_flops(op) *
                   (1 + (op.operands[CK_LOSS_D_INPUT] ? 1 : 0) + (op.operands[CK_LOSS_D_WEIGHT] ? 1 : 0));
          }};
}

OpSpec linear_input_backward() {
  return {.name = "linear_input_backward",
          .args = {in("d_out", "tn"), or_bf16(in("weight", "nk")), out("d_input", "tk"),
                   maybe(in("residual", "tk"))},
          .loops = "tk",
          .flops = matrix_flops};
}

OpSpec linear_weight_backward() {
  return {.name = "linear_weight_backward",
          .args = {in("d_out", "tn"), or_bf16(in("input", "tk")), updated("d_weight", "nk")},
          .loops = "nk",
          .flops = matrix_flops};
}

OpSpec bias_backward() {
  return {.name = "bias_backward",
          .args = {in("d_out", "tn"), updated("d_bias", "n")},
          .loops = "n",
          .flops = [](const OpInstance& op) { return product(op, "tn"); }};
}

OpSpec embedding_backward() {
  return {.name = "embedding_backward",
          .args = {in("d_out", "te"), indices("ids", 'v'), updated("d_table", "ve")},
          .attrs = {{.name = "padding_id",
                     .type = AttrType::integer,
                     .fallback = int64_t{-1},
                     .sample = int64_t{0}}},
          .loops = "e",
          .flops = [](const OpInstance& op) { return product(op, "te"); },
          .bytes = [](const OpInstance& op) { return 12 * product(op, "te"); }};
}

OpSpec activation_backward() {
  return {.name = "activation_backward",
          .args = {in("d_out", "te"), in("input", "te"), out("d_input", "te"), maybe(in("factor", "te")),
                   maybe(out("d_factor", "te"))},
          .attrs = {function("function")},
          .loops = "t"};
}

OpSpec rmsnorm_backward() {
  return {.name = "rmsnorm_backward",
          .args = {in("d_out", "te"), or_bf16(in("input", "te")), in("gamma", "g"), out("d_input", "te"),
                   maybe(in("residual", "te")), maybe(updated("d_gamma", "g"))},
          .attrs = {{"eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 12 * product(op, "te"); }};
}

OpSpec layernorm_backward() {
  OpSpec spec = rmsnorm_backward();
  spec.name = "layernorm_backward";
  spec.args.push_back(maybe(updated("d_beta", "e")));
  spec.args[CK_NORM_BACKWARD_GAMMA].axes = spec.args[CK_NORM_BACKWARD_D_GAMMA].axes = "e";
  return spec;
}

OpSpec sum_of_squares() {
  return {.name = "sum_of_squares",
          .args = {in("input", "rc"), out("out", "r")},
          .loops = "r",
          .flops = [](const OpInstance& op) { return 2 * product(op, "rc"); }};
}

void refine_adamw(OpInstance& op) {
  if (op.extents['o'] != 1) fail("rate, factor and count have one element each");
  for (const int beta : {CK_ADAMW_BETA1, CK_ADAMW_BETA2}) {
    if (op.real(beta) < 0 || op.real(beta) >= 1) fail("a beta must be at least 0 and below 1");
  }
  if (op.real(CK_ADAMW_EPS) <= 0) fail("eps must be positive");
}

OpSpec adamw() {
  return {.name = "adamw",
          .args = {in("gradient", "rc"),
                   in("rate", "o"),
                   in("factor", "o"),
                   {"count", Direction::in, "o", bit(DType::int32)},
                   updated("weight", "rc"),
                   updated("mean", "rc"),
                   updated("variance", "rc"),
                   {"rounded", Direction::state, "rc", bit(DType::bf16), true}},
          .attrs = {{.name = "beta1", .fallback = 0.9, .sample = 0.0},
                    {.name = "beta2", .fallback = 0.999, .sample = 0.95},
                    {.name = "eps", .fallback = 1e-8, .sample = 0.25},
                    {.name = "decay", .fallback = 0.0, .sample = 0.1}},
          .loops = "r",
          .refine = refine_adamw,
          .flops = [](const OpInstance& op) { return 12 * product(op, "rc"); }};
}

}  // namespace

std::vector<OpSpec> training_ops() {
  return {cast(),
          packed_attention(),
          packed_attention_backward(),
          linear_cross_entropy(),
          linear_input_backward(),
          linear_weight_backward(),
          bias_backward(),
          embedding_backward(),
          activation_backward(),
          rmsnorm_backward(),
          layernorm_backward(),
          sum_of_squares(),
          adamw()};
}

}  // namespace ck
