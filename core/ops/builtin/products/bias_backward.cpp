#include "ops/builtin/products/parts.hpp"

namespace ck::builtin::bias_backward {
namespace {

OpCases cases() { return {.sizes = {summed_rows(), width('n', 1536)}, .steps = twice}; }

}  // namespace

OpSpec spec() {
  return {.name = "bias_backward",
          .args = {in("d_out", "tn"), updated("d_bias", "n")},
          .loops = "n",
          .flops = [](const OpInstance& op) { return product(op, "tn"); },
          .state = StateKind::running,
          .cases = cases};
}

}  // namespace ck::builtin::bias_backward
