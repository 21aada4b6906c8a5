// The ops that pick rows or columns.

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {

void embedding(const Problem& in, Solution& out) {
  auto to = out[CK_EMBEDDING_OUT].begin();
  for (const double id : in.args[CK_EMBEDDING_IDS]) {
    for (const double value : run_of(in.args[CK_EMBEDDING_TABLE], std::llround(id), extent(in, 'e'))) {
      *to++ = {value};
    }
  }
}

void embedding_backward(const Problem& in, Solution& out) {
  const int64_t width = extent(in, 'e');
  Sums sums = sums_from(in, CK_EMBEDDING_BACKWARD_D_TABLE, 0);
  for (int64_t t = 0; const double id : in.args[CK_EMBEDDING_BACKWARD_IDS]) {
    const Row d_out = run_of(in.args[CK_EMBEDDING_BACKWARD_D_OUT], t++, width);
    if (std::llround(id) != in.op.integer(CK_EMBEDDING_BACKWARD_PADDING_ID))
      add_row(sums[std::llround(id) * width], {1}, d_out);
  }
  finish(sums, out[CK_EMBEDDING_BACKWARD_D_TABLE]);
}

void columns(const Problem& in, Solution& out) {
  auto to = out[CK_COLUMNS_OUT].begin();
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const Row whole = run_of(in.args[CK_COLUMNS_INPUT], t, extent(in, 'e'));
    for (const double value : whole.subspan(in.op.integer(CK_COLUMNS_FIRST), extent(in, 'n')))
      *to++ = {value};
  }
}

void columns_backward(const Problem& in, Solution& out) {
  std::vector<Estimate>& d_input = out[CK_COLUMNS_BACKWARD_D_INPUT];
  for (size_t i = 0; const double residual : in.args[CK_COLUMNS_BACKWARD_RESIDUAL]) d_input[i++] = {residual};
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    int64_t at = t * extent(in, 'e') + in.op.integer(CK_COLUMNS_FIRST);
    for (const double value : run_of(in.args[CK_COLUMNS_BACKWARD_D_OUT], t, extent(in, 'n')))
      d_input[at++].value += value;
  }
}

void last_rows(const Problem& in, Solution& out) {
  auto to = out[CK_LAST_ROWS_OUT].begin();
  for (const double value : Row(in.args[CK_LAST_ROWS_INPUT]).last(out[CK_LAST_ROWS_OUT].size()))
    *to++ = {value};
}

}  // namespace ck::conformance::references
