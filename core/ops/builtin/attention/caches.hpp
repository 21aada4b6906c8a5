// What attention with caches and attention with pools of pages share.
#pragma once

#include <algorithm>

#include "ops/builtin/attention/parts.hpp"

namespace ck::builtin {

inline ArgSpec cache(const char* name, const char* axes, std::optional<size_t> stores = std::nullopt) {
  return {.name = name,
          .direction = Direction::state,
          .axes = axes,
          .dtypes = bit(DType::fp32) | bit(DType::fp16) | bit(DType::q8_0),
          .stores = stores};
}

inline ArgSpec page_table() {
  ArgSpec table = indices("page_table", 'a');
  table.axes = "nm";
  return table;
}

// a: pages. b: the slots of a page. n: sequences. m: pages of a sequence, and c: its slots.
inline void refine_pages(OpInstance& op) {
  if (op.extents['b'] != CK_PAGE_SLOTS)
    fail("a page has {} slots, but the pools' have {}", int{CK_PAGE_SLOTS}, op.extents['b']);
  op.extents['c'] = op.extents['m'] * CK_PAGE_SLOTS;
}

inline void refine_caches(OpInstance& op) {
  const int64_t head_dim = op.integer(CK_ATTENTION_HEAD_DIM);
  if (head_dim != op.extents['d']) fail("head_dim is {}, but the caches have {}", head_dim, op.extents['d']);
  const int64_t kv_width = op.extents['g'] * head_dim;
  if (op.extents['u'] != kv_width)
    fail("k has {} columns, but the caches take {}", op.extents['u'], kv_width);
  refine_heads(op);
}

// The slots in use after the step are 'c', so the cost follows the extent that a profile puts there.
inline double visible_slots(const OpInstance& op) {
  const int64_t window = op.integer(CK_ATTENTION_WINDOW);
  const double causal = product(op, "c") - std::min(product(op, "t") - 1, product(op, "c")) / 2;
  return window == 0 ? causal : std::min(causal, static_cast<double>(window));
}

inline double visible_bytes(const OpInstance& op, size_t k_cache) {
  return 2 * static_cast<double>(byte_size(op.operands[k_cache]->dtype, op.extents.at('u'))) *
         visible_slots(op);
}

inline double cached_bytes(const OpInstance& op) {
  return 8 * (product(op, "tw") + product(op, "tu")) + visible_bytes(op, CK_ATTENTION_K_CACHE);
}

inline double cached_flops(const OpInstance& op) { return 4 * product(op, "tw") * visible_slots(op); }

inline FreeSize head_size() {
  return {.letter = 'd', .usual = 20, .large = 64, .others = {1, 7, 16, 32, 33, 64, 80, 128, 256}};
}

inline ByName<std::vector<Value>> cached_attrs() {
  return {{"window", {int64_t{0}, int64_t{1}, int64_t{5}, int64_t{16}, int64_t{130}}}, {"scale", {0.0, 0.3}}};
}

}  // namespace ck::builtin
