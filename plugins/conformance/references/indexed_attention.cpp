// Chooses each row's positions, and leaves the rest to the reference of "attention".
#include <algorithm>
#include <numeric>

#include <ckernel/sparse_ops.h>

#include "conformance/references/parts.hpp"
#include "ops/registry.hpp"

namespace ck::conformance::references {
namespace {

/// Where a head of a position of row t's sequence lies in a cache of so many heads.
int64_t indexed_run(const Problem& in, int64_t t, int64_t position, int64_t head = 0, int64_t heads = 1) {
  if (in.args.size() <= CK_PAGED_INDEXED_PAGE_TABLE) return head * extent(in, 'c') + position;
  const Row pages = run_of(in.args[CK_PAGED_INDEXED_PAGE_TABLE],
                           std::llround(in.args[CK_PAGED_INDEXED_SEQUENCES][t]), extent(in, 'm'));
  return (std::llround(pages[position / CK_PAGE_SLOTS]) * heads + head) * CK_PAGE_SLOTS +
         position % CK_PAGE_SLOTS;
}

int64_t position_of_row(const Problem& in, int64_t t) {
  return std::llround(in.args[CK_ATTENTION_POSITIONS][t]);
}

void turn_key(const Problem& in, int64_t position, std::vector<Estimate>& key) {
  const auto& divisors = std::get<Values>(in.op.attrs[CK_INDEXED_DIVISORS]);
  const int64_t angles = in.op.integer(CK_INDEXED_ANGLES);
  for (int64_t i = 0; i < angles; ++i) {
    const Rotation turn = rotation_of(static_cast<double>(position), in.op.real(CK_INDEXED_THETA), divisors,
                                      i, angles, in.op.real(CK_INDEXED_MAGNITUDE));
    std::tie(key[i], key[i + angles]) = std::pair(key[i] * turn.cos - key[i + angles] * turn.sin,
                                                  key[i + angles] * turn.cos + key[i] * turn.sin);
  }
}

std::vector<Estimate> key_of_block(const Problem& in, int64_t t, const std::vector<Estimate>& cache) {
  const int64_t width = extent(in, 'i');
  const int64_t block = in.op.integer(CK_INDEXED_BLOCK);
  const int64_t last = position_of_row(in, t);
  std::vector<Estimate> key;
  Sum squares;
  for (int64_t i = 0; i < width; ++i) {
    Sum sum(in.args[CK_INDEXED_INDEX_K][t * width + i]);
    for (int64_t back = 1; back < block; ++back) sum.add(cache[indexed_run(in, t, last - back) * width + i]);
    key.push_back(sum.total() * Estimate{1 / static_cast<double>(block)});
    squares.add(key.back() * key.back(), 1 / static_cast<double>(width));
  }
  const Estimate scale = inverse_root(squares.total() + Estimate{in.op.real(CK_INDEXED_EPS)});
  for (int64_t i = 0; i < width; ++i) key[i] = key[i] * scale * Estimate{in.args[CK_INDEXED_INDEX_GAMMA][i]};
  turn_key(in, last + 1 - block, key);
  return key;
}

void store_indexed(const Problem& in, Solution& out) {
  for (const int cache :
       {int{CK_ATTENTION_K_CACHE}, int{CK_ATTENTION_V_CACHE}, int{CK_INDEXED_INDEX_CACHE}}) {
    const int rows = static_cast<int>(*in.op.spec->args[cache].stores);
    const int64_t heads = cache == CK_INDEXED_INDEX_CACHE ? 1 : extent(in, 'g');
    const int64_t width = in.op.operands[cache]->shape.back();
    const Values fresh = rounded(in.op.operands[cache]->dtype, in.args[rows]);
    std::ranges::transform(in.args[cache], out[cache].begin(), [](double value) { return Estimate{value}; });
    for (int64_t run = 0; run < extent(in, 't') * heads; ++run) {
      const int64_t t = run / heads;
      const auto to =
          out[cache].begin() + indexed_run(in, t, position_of_row(in, t), run % heads, heads) * width;
      if (cache == CK_INDEXED_INDEX_CACHE &&
          (position_of_row(in, t) + 1) % in.op.integer(CK_INDEXED_BLOCK) == 0) {
        std::ranges::copy(key_of_block(in, t, out[cache]), to);
      } else {
        std::ranges::transform(run_of(fresh, run, width), to, [](double value) { return Estimate{value}; });
      }
    }
  }
}

Estimate score_of_block(const Problem& in, int64_t t, std::span<const Estimate> key) {
  const bool is_narrow = in.op.operands[CK_INDEXED_INDEX_CACHE]->dtype == DType::fp16;
  const Row queries = run_of(in.args[CK_INDEXED_INDEX_Q], t, extent(in, 'x'));
  Sum score;
  for (size_t at = 0; at < queries.size();) {
    Sum terms;
    // What this step has computed is yet to be rounded.
    for (const Estimate& x : key)
      terms.add({x.value, x.error + (is_narrow && x.error > 0 ? fp16_error(x.value) : 0)}, queries[at++]);
    const Estimate product = terms.total();
    if (product.value + product.error > 0) score.add({std::max(product.value, 0.0), product.error});
  }
  return score.total();
}

struct ChosenPositions {
  std::vector<int64_t> positions;
  /// False if rounding could change the choice.
  bool is_certain = true;
};

ChosenPositions choose_positions(const Problem& in, int64_t t, std::span<const Estimate> index) {
  const int64_t block = in.op.integer(CK_INDEXED_BLOCK);
  const int64_t end = position_of_row(in, t) + 1;
  std::vector<std::pair<Estimate, int64_t>> blocks;
  for (int64_t first = 0; first + block <= end; first += block) {
    const auto key = index.subspan(indexed_run(in, t, first + block - 1) * extent(in, 'i'), extent(in, 'i'));
    blocks.emplace_back(score_of_block(in, t, key), first);
  }
  std::ranges::stable_sort(blocks, std::greater(), [](const auto& scored) { return scored.first.value; });
  ChosenPositions chosen;
  double lowest = HUGE_VAL;
  for (int64_t rank = 0; const auto& [score, first] : blocks) {
    if (rank++ < in.op.integer(CK_INDEXED_BLOCKS)) {
      lowest = std::min(lowest, score.value - score.error);
      for (int64_t i = 0; i < block; ++i) chosen.positions.push_back(first + i);
    } else if (score.value + score.error > lowest) {
      chosen.is_certain = false;
    }
  }
  for (int64_t position = end - end % block; position < end; ++position) chosen.positions.push_back(position);
  return chosen;
}

/// A step of "attention" whose fp32 caches hold nothing but these positions.
std::vector<Estimate> attend_only_to(const Problem& in, const Solution& out, int64_t t,
                                     std::span<const int64_t> positions) {
  static const OpRegistry ops;
  const OpSpec& spec = ops.at("attention");
  const int64_t heads = extent(in, 'g');
  const int64_t width = extent(in, 'd');
  const Shape cache_shape{heads, std::ssize(positions), width};
  const auto input = [](Shape shape, DType dtype = DType::fp32) {
    return Operand{"", Role::input, dtype, std::move(shape)};
  };
  const Operand cache_operand{"", Role::state, DType::fp32, cache_shape};
  const OpInstance op =
      instantiate(spec,
                  {input({1, extent(in, 'w')}), input({1, heads * width}), input({1, heads * width}),
                   input({1}, DType::int32), Operand{"", Role::output, DType::fp32, {1, extent(in, 'w')}},
                   cache_operand, cache_operand},
                  {{"head_dim", width}, {"scale", in.op.real(CK_ATTENTION_SCALE)}});
  std::vector<Values> args(spec.args.size());
  const Row query = run_of(in.args[CK_ATTENTION_Q], t, extent(in, 'w'));
  args[CK_ATTENTION_Q].assign(query.begin(), query.end());
  args[CK_ATTENTION_POSITIONS] = {static_cast<double>(positions.size() - 1)};
  for (const int cache : {CK_ATTENTION_K_CACHE, CK_ATTENTION_V_CACHE}) {
    for (int64_t head = 0; head < heads; ++head) {
      for (const int64_t position : positions) {
        const int64_t first = indexed_run(in, t, position, head, heads) * width;
        for (int64_t d = 0; d < width; ++d) args[cache].push_back(out[cache][first + d].value);
      }
      std::ranges::copy(Row(args[cache]).last(width), std::back_inserter(args[*spec.args[cache].stores]));
    }
  }
  return solve({op, args, in.minimums})[CK_ATTENTION_OUT];
}

}  // namespace

void indexed_attention(const Problem& in, Solution& out) {
  store_indexed(in, out);
  auto to = out[CK_ATTENTION_OUT].begin();
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const ChosenPositions chosen = choose_positions(in, t, out[CK_INDEXED_INDEX_CACHE]);
    for (const Estimate& mean : attend_only_to(in, out, t, chosen.positions))
      *to++ = {mean.value, chosen.is_certain ? mean.error : 1e30};
  }
}

void paged_indexed_attention(const Problem& in, Solution& out) { indexed_attention(in, out); }

}  // namespace ck::conformance::references
