#include "ops/builtin/streams/parts.hpp"

namespace ck::builtin::add_to_streams {
namespace {

OpCases cases() {
  OpCases all = stream_cases();
  all.rules.stressed = CK_ADD_TO_STREAMS_GATES;
  return all;
}

}  // namespace

OpSpec spec() {
  return {.name = "add_to_streams",
          .args = {in("input", "td"), out("out", "te"), maybe(in("streams", "te")), maybe(in("gates", "ts"))},
          .loops = "t",
          .refine = refine_streams,
          .flops = [](const OpInstance& op) { return 2 * product(op, "te"); },
          .rows = RowUse::row_wise,
          .cases = cases};
}

}  // namespace ck::builtin::add_to_streams
