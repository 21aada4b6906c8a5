#include "ops/builtin/parts.hpp"

namespace ck::builtin::activation_backward {
namespace {

OpCases cases() {
  return {.sizes = {rows(), width('e', 1536)},
          .attrs = {{"function", {std::string("silu")}}},
          .rules = {.stressed = CK_ACTIVATION_BACKWARD_INPUT}};
}

}  // namespace

OpSpec spec() {
  return {.name = "activation_backward",
          .args = {in("d_out", "te"), in("input", "te"), out("d_input", "te"), maybe(in("factor", "te")),
                   maybe(out("d_factor", "te"))},
          .attrs = {function("function")},
          .loops = "t",
          .cases = cases};
}

}  // namespace ck::builtin::activation_backward
