#include <algorithm>
#include <numeric>

#include "ops/builtin/attention/caches.hpp"

namespace ck::builtin::attention {
namespace {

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
                    head_size(),
                    {.letter = 's', .usual = 0, .large = 0, .others = {3, 70}},
                    {.letter = 'r', .usual = 0, .large = 0, .others = {1}},
                    {.letter = 'p',
                     .usual = 11,
                     .large = 512,
                     .others = {0, 15, 16, 31, 32, 63, 64, 127, 128, 255, 256, 600, 4099}}},
          .attrs = cached_attrs(),
          .steps = fill_and_attend};
}

}  // namespace

OpSpec spec() {
  return {.name = "attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 'c'), out("out", "tw"),
                   cache("k_cache", "gcd", CK_ATTENTION_K), cache("v_cache", "gcd", CK_ATTENTION_V), sinks()},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine_caches,
          .flops = cached_flops,
          .bytes = cached_bytes,
          .state = StateKind::by_position,
          .paged_op = "paged_attention",
          .cases = cases,
          .training = {.stateless_op = "packed_attention"}};
}

}  // namespace ck::builtin::attention
