#include "ops/builtin/products/parts.hpp"

namespace ck::builtin::linear_weight_backward {
namespace {

OpCases cases() {
  return {.sizes = {summed_rows(), width('n', 1536), width('k', 576)},
          .steps = twice,
          .corners = {{.sizes = {{'t', 530}, {'n', 271}, {'k', 33}}},
                      {.sizes = {{'t', 270}, {'n', 40}, {'k', 610}}}}};
}

}  // namespace

OpSpec spec() {
  return {.name = "linear_weight_backward",
          .args = {in("d_out", "tn"), or_bf16(in("input", "tk")), updated("d_weight", "nk")},
          .loops = "nk",
          .flops = matrix_flops,
          .state = StateKind::running,
          .cases = cases};
}

}  // namespace ck::builtin::linear_weight_backward
