#include "ops/builtin/products/parts.hpp"

namespace ck::builtin::linear_input_backward {
namespace {

OpCases cases() {
  return {.sizes = {batch({130, 271}), width('k', 1536), depth('n')},
          .corners = {{.sizes = {{'t', 271}, {'k', 70}, {'n', 530}}},
                      {.sizes = {{'t', 40}, {'k', 610}, {'n', 290}}}},
          .use = OpUse::training};
}

}  // namespace

OpSpec spec() {
  return {
      .name = "linear_input_backward",
      .args = {in("d_out", "tn"), matrix("weight", "nk"), out("d_input", "tk"), maybe(in("residual", "tk"))},
      .loops = "tk",
      .flops = matrix_flops,
      .cases = cases};
}

}  // namespace ck::builtin::linear_input_backward
