#include "ops/builtin/rows/column_parts.hpp"

namespace ck::builtin::columns_backward {

OpSpec spec() {
  return {.name = "columns_backward",
          .args = {in("d_out", "tn"), out("d_input", "te"), maybe(in("residual", "te"))},
          .attrs = {first_column()},
          .loops = "t",
          .refine = refine_columns,
          .cases = column_cases};
}

}  // namespace ck::builtin::columns_backward
