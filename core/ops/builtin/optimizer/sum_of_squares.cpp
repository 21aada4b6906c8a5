#include "ops/builtin/parts.hpp"

namespace ck::builtin::sum_of_squares {
namespace {

OpCases cases() { return {.sizes = {rows('r'), depth('c')}}; }

}  // namespace

OpSpec spec() {
  return {.name = "sum_of_squares",
          .args = {in("input", "rc"), out("out", "r")},
          .loops = "r",
          .flops = [](const OpInstance& op) { return 2 * product(op, "rc"); },
          .cases = cases};
}

}  // namespace ck::builtin::sum_of_squares
