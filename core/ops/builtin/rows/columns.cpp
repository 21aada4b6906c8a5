#include "ops/builtin/rows/column_parts.hpp"

namespace ck::builtin::columns {
namespace {

void gradient(Differentiation& d) {
  const std::string earlier = d.take_terms(CK_COLUMNS_INPUT);
  d.emit("columns_backward",
         {{"d_out", d.gradient(CK_COLUMNS_OUT)},
          {"residual", earlier},
          {"d_input", d.new_term(CK_COLUMNS_INPUT)}},
         d.attrs());
}

}  // namespace

OpSpec spec() {
  return {.name = "columns",
          .args = {in("input", "te"), out("out", "tn")},
          .attrs = {first_column()},
          .loops = "t",
          .refine = refine_columns,
          .flops = no_flops,
          .bytes = [](const OpInstance& op) { return 8 * product(op, "tn"); },
          .rows = RowUse::row_wise,
          .cases = column_cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::columns
