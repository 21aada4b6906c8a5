#include <algorithm>
#include <numeric>

#include "ops/builtin/attention/parts.hpp"

namespace ck::builtin::attention {
namespace {

ArgSpec cache(const char* name, size_t stores) {
  return {.name = name,
          .direction = Direction::state,
          .axes = "gcd",
          .dtypes = bit(DType::fp32) | bit(DType::fp16),
          .stores = stores};
}

void refine(OpInstance& op) {
  const int64_t head_dim = op.integer(CK_ATTENTION_HEAD_DIM);
  if (head_dim != op.extents['d']) fail("head_dim is {}, but the caches have {}", head_dim, op.extents['d']);
  const int64_t kv_width = op.extents['g'] * head_dim;
  if (op.extents['u'] != kv_width)
    fail("k has {} columns, but the caches take {}", op.extents['u'], kv_width);
  refine_heads(op);
}

// The slots in use after the step are 'c', so the cost follows the extent that a profile puts there.
double visible_slots(const OpInstance& op) {
  const int64_t window = op.integer(CK_ATTENTION_WINDOW);
  const double causal = product(op, "c") - std::min(product(op, "t") - 1, product(op, "c")) / 2;
  return window == 0 ? causal : std::min(causal, static_cast<double>(window));
}

double bytes(const OpInstance& op) {
  const auto slot = byte_size(op.operands[CK_ATTENTION_K_CACHE]->dtype, op.extents.at('u'));
  return 8 * (product(op, "tw") + product(op, "tu")) + 2 * static_cast<double>(slot) * visible_slots(op);
}

CaseStep tokens_from(int64_t position, int64_t count, CaseStep step) {
  step.sizes['t'] = count;
  step.indices.resize(count);
  std::iota(step.indices.begin(), step.indices.end(), static_cast<int32_t>(position));
  return step;
}

// p: tokens that came before. s: tokens after those, which a rewind has left in the caches.
// r: 1 if the positions fall instead of rising.
Steps fill_and_attend(CaseStep step) {
  Sizes& size = step.sizes;
  const int64_t window = std::get<int64_t>(step.attrs["window"]);
  const int64_t earlier = size['p'] + size['s'];
  const int64_t next = size['p'] + size['t'];
  size['c'] = std::max({earlier, next + 1, window + 1});
  size_heads(step);

  Steps steps;
  if (earlier > 0) {
    steps.push_back(tokens_from(0, earlier, step));
    steps.back().attrs["window"] = int64_t{1};  // so that a long past costs little
    steps.back().prepares = true;
  }
  steps.push_back(tokens_from(size['p'], size['t'], step));
  if (size['r'] == 1) std::ranges::reverse(steps.back().indices);
  steps.push_back(tokens_from(next, 1, step));
  for (int64_t seen = window - 1; window > 1 && seen <= window + 1; ++seen) {
    steps.push_back(tokens_from(seen - 1, 1, step));
  }
  return steps;
}

OpCases cases() {
  return {.sizes = {rows(),
                    query_heads(),
                    kv_heads(),
                    {.letter = 'd', .usual = 20, .large = 64, .others = {1, 7, 16, 32, 33, 64, 80, 128, 256}},
                    {.letter = 's', .usual = 0, .large = 0, .others = {3, 70}},
                    {.letter = 'r', .usual = 0, .large = 0, .others = {1}},
                    {.letter = 'p',
                     .usual = 11,
                     .large = 512,
                     .others = {0, 15, 16, 31, 32, 63, 64, 127, 128, 255, 256, 600, 4099}}},
          .attrs = {{"window", {int64_t{0}, int64_t{1}, int64_t{5}, int64_t{16}, int64_t{130}}},
                    {"scale", {0.0, 0.3}}},
          .steps = fill_and_attend};
}

}  // namespace

OpSpec spec() {
  return {.name = "attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 'c'), out("out", "tw"),
                   cache("k_cache", CK_ATTENTION_K), cache("v_cache", CK_ATTENTION_V)},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine,
          .flops = [](const OpInstance& op) { return 4 * product(op, "tw") * visible_slots(op); },
          .bytes = bytes,
          .state = StateKind::by_position,
          .cases = cases,
          .training = {.stateless_op = "packed_attention"}};
}

}  // namespace ck::builtin::attention
