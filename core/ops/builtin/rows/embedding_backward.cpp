#include "ops/builtin/parts.hpp"

namespace ck::builtin::embedding_backward {
namespace {

OpCases cases() {
  return {.sizes = {batch({271}),
                    {.letter = 'v', .usual = 11, .large = 4096, .others = {1, 2, 130}},
                    width('e', 576)},
          .steps = twice};
}

}  // namespace

OpSpec spec() {
  return {.name = "embedding_backward",
          .args = {in("d_out", "te"), indices("ids", 'v'), updated("d_table", "ve")},
          .attrs = {{.name = "padding_id",
                     .type = AttrType::integer,
                     .fallback = int64_t{-1},
                     .sample = int64_t{0}}},
          .loops = "e",
          .flops = [](const OpInstance& op) { return product(op, "te"); },
          .bytes = [](const OpInstance& op) { return 12 * product(op, "te"); },
          .state = StateKind::running,
          .cases = cases};
}

}  // namespace ck::builtin::embedding_backward
