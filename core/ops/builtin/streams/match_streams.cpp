#include "ops/builtin/streams/parts.hpp"

namespace ck::builtin::match_streams {

OpSpec spec() {
  return {.name = "match_streams",
          .args = {in("keys", "te"), in("queries", "te"), in("value", "td"), out("out", "te")},
          .loops = "t",
          .refine = refine_streams,
          .flops = [](const OpInstance& op) { return 3 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = stream_cases};
}

}  // namespace ck::builtin::match_streams
