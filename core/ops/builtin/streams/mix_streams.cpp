#include "ops/builtin/streams/parts.hpp"

namespace ck::builtin::mix_streams {
namespace {

OpCases cases() {
  OpCases all = stream_cases();
  all.rules.stressed = CK_MIX_STREAMS_GATES;
  return all;
}

}  // namespace

OpSpec spec() {
  return {.name = "mix_streams",
          .args = {in("streams", "te"), in("gates", "te"), out("out", "td")},
          .loops = "t",
          .refine = refine_streams,
          .flops = [](const OpInstance& op) { return 16 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases};
}

}  // namespace ck::builtin::mix_streams
