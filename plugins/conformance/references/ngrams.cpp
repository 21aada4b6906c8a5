#include <ckernel/sparse_ops.h>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {

void ngram_embedding(const Problem& in, Solution& out) {
  const auto list = [&](int attr, int64_t i) {
    return static_cast<uint64_t>(std::get<Values>(in.op.attrs[attr])[i]);
  };
  const auto end_id = static_cast<double>(in.op.integer(CK_NGRAM_END_ID));
  const int64_t reach = extent(in, 'g');
  Values history = in.args[CK_NGRAM_HISTORY];
  auto to = out[CK_NGRAM_OUT].begin();
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const int64_t slot =
        in.op.operands[CK_NGRAM_SEQUENCES] ? std::llround(in.args[CK_NGRAM_SEQUENCES][t]) : 0;
    Values x{in.args[CK_NGRAM_IDS][t]};
    for (const double id : run_of(history, slot, reach))
      x.push_back(in.args[CK_NGRAM_POSITIONS][t] == 0 ? end_id : id);
    for (int64_t head = 0; head < extent(in, 'h'); ++head) {
      uint64_t hash = 0;
      for (int64_t i = 0; i <= head / (extent(in, 'h') / reach) + 1; ++i) {
        hash ^= static_cast<uint64_t>(x[i]) *
                (list(CK_NGRAM_MULTIPLIERS, 2 * i) * 0x100000000U + list(CK_NGRAM_MULTIPLIERS, 2 * i + 1));
      }
      const auto index =
          static_cast<int64_t>(list(CK_NGRAM_OFFSETS, head) + hash % list(CK_NGRAM_SIZES, head));
      for (const double value : run_of(in.args[CK_NGRAM_TABLE], index, extent(in, 'c'))) *to++ = {value};
    }
    for (int64_t i = 0; i < reach; ++i) history[slot * reach + i] = x[0] == end_id ? end_id : x[i];
  }
  for (size_t i = 0; i < history.size(); ++i) out[CK_NGRAM_HISTORY][i] = {history[i]};
}

}  // namespace ck::conformance::references
