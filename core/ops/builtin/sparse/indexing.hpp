// What makes an op of indexed attention out of one of attention.
#pragma once

#include <algorithm>

#include <ckernel/sparse_ops.h>

#include "ops/builtin/attention/caches.hpp"

namespace ck::builtin {

/// For index_q[t,x], index_k[t,i], and an index cache with o heads.
inline void refine_index(OpInstance& op) {
  const int64_t width = op.extents['i'];
  const int64_t angles = op.integer(CK_INDEXED_ANGLES);
  const auto& divisors = std::get<std::vector<double>>(op.attrs[CK_INDEXED_DIVISORS]);
  if (op.integer(CK_ATTENTION_WINDOW) != 0) fail("window must be 0");
  if (op.extents['o'] != 1) fail("the index has {} heads of keys, but must have one", op.extents['o']);
  if (op.extents['x'] % width != 0)
    fail("index_q's {} columns are not whole heads of {}", op.extents['x'], width);
  if (op.integer(CK_INDEXED_BLOCK) <= 0 || op.integer(CK_INDEXED_BLOCKS) <= 0)
    fail("block and blocks must be positive");
  if (op.real(CK_INDEXED_EPS) < 0) fail("eps is negative");
  if (angles < 0 || 2 * angles > width) fail("keys of {} columns cannot turn by {} angles", width, angles);
  if (op.real(CK_INDEXED_THETA) <= 0) fail("theta must be positive");
  if (!divisors.empty() && std::ssize(divisors) != angles)
    fail("there are {} divisors for {} angles", divisors.size(), angles);
  if (std::ranges::any_of(divisors, [](double divisor) { return divisor <= 0; }))
    fail("divisors must be positive");
}

inline double chosen_slots(const OpInstance& op) {
  return std::min(visible_slots(op), static_cast<double>(op.integer(CK_INDEXED_BLOCK)) *
                                         static_cast<double>(op.integer(CK_INDEXED_BLOCKS)));
}

inline double scored_blocks(const OpInstance& op) {
  return chosen_slots(op) < visible_slots(op)
             ? visible_slots(op) / static_cast<double>(op.integer(CK_INDEXED_BLOCK))
             : 0;
}

inline double indexed_flops(const OpInstance& op) {
  return 4 * product(op, "tw") * chosen_slots(op) + 2 * product(op, "tx") * scored_blocks(op);
}

inline double indexed_bytes(const OpInstance& op) {
  const auto key = byte_size(op.operands[CK_INDEXED_INDEX_CACHE]->dtype, op.extents.at('i'));
  return cached_bytes(op) * chosen_slots(op) / visible_slots(op) +
         static_cast<double>(key) * scored_blocks(op);
}

/// The steps of `plain`. j: the heads of index_q.
inline Steps indexed_steps(const OpSpec& plain, CaseStep chosen) {
  Sizes& size = chosen.sizes;
  size['o'] = 1;
  size['x'] = size['j'] * size['i'];
  const int64_t angles = (size['i'] + 1) / 3;
  chosen.attrs["window"] = int64_t{0};
  chosen.attrs["angles"] = angles;
  chosen.attrs["divisors"] = std::vector<double>(size['j'] % 2 == 0 ? angles : 0, 1.5);
  Steps steps = plain.cases().steps(std::move(chosen));
  for (CaseStep& step : steps) {
    step.attrs["window"] = int64_t{0};
    if (step.prepares) step.attrs["blocks"] = int64_t{1};  // so that a long past costs little
  }
  return steps;
}

inline OpCases indexed_cases(Steps (*steps)(CaseStep), std::vector<FreeSize> more) {
  const auto budget = [](int64_t block, int64_t blocks) {
    return ByName<Value>{{"block", block}, {"blocks", blocks}};
  };
  OpCases cases{.sizes = {{.letter = 't', .usual = 7, .large = 512, .others = {1, 2, 16, 17}},
                          {.letter = 'h', .usual = 4, .large = 9, .others = {1, 7}},
                          kv_heads(),
                          {.letter = 'd', .usual = 20, .large = 64, .others = {7, 32, 64}},
                          {.letter = 'j', .usual = 3, .large = 4, .others = {1, 4, 10}},
                          {.letter = 'i', .usual = 12, .large = 64, .others = {1, 16, 33}},
                          {.letter = 's', .usual = 3, .large = 0, .others = {0}}},
                .attrs = {{"block", {int64_t{4}, int64_t{1}, int64_t{3}}},
                          {"blocks", {int64_t{5}, int64_t{1}, int64_t{512}}},
                          {"scale", {0.0, 0.3}},
                          {"eps", {1e-6, 0.25}},
                          {"theta", {1e4}},
                          {"magnitude", {1.0, 1.2}}},
                .steps = steps,
                .corners = {{.sizes = {{'t', 3}, {'p', 400}, {'h', 2}, {'g', 1}}, .attrs = budget(4, 70)},
                            {.sizes = {{'t', 40}, {'p', 270}, {'h', 2}, {'g', 1}}, .attrs = budget(7, 40)}}};
  cases.sizes.insert(cases.sizes.end(), more.begin(), more.end());
  cases.sizes.push_back({.letter = 'p', .usual = 19, .large = 4096, .others = {0, 45, 126}});
  return cases;
}

/// `axes` are those of the index cache.
inline OpSpec indexed(const OpSpec& plain, const char* cache_name, const char* axes) {
  ArgSpec index_cache = cache(cache_name, axes, CK_INDEXED_INDEX_K);
  index_cache.dtypes = bit(DType::fp32) | bit(DType::fp16);
  OpSpec spec{.args = {plain.args.begin(), plain.args.begin() + CK_INDEXED_INDEX_Q},
              .attrs = attention_attrs(),
              .loops = plain.loops,
              .flops = indexed_flops,
              .bytes = indexed_bytes,
              .state = StateKind::by_position};
  spec.args.insert(spec.args.end(),
                   {in("index_q", "tx"), in("index_k", "ti"), in("index_gamma", "i"), index_cache});
  spec.attrs.insert(spec.attrs.end(),
                    {{.name = "block", .type = AttrType::integer},
                     {.name = "blocks", .type = AttrType::integer},
                     {.name = "eps"},
                     {.name = "angles", .type = AttrType::integer},
                     {.name = "theta"},
                     {.name = "divisors", .type = AttrType::list, .fallback = std::vector<double>()},
                     {.name = "magnitude", .fallback = 1.0}});
  return spec;
}

}  // namespace ck::builtin
