#include "ops/cases.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/case_parts.hpp"
#include "ops/tensor_op.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

using namespace case_parts;

// s: rows that are left out.
Steps last_rows_steps(CaseStep step) {
  step.sizes['t'] = step.sizes['r'] + step.sizes['s'];
  return {step};
}

// h: runs in a row.
Steps rmsnorm_steps(CaseStep step) {
  step.sizes['e'] = step.sizes['h'] * step.sizes['g'];
  return {step};
}

// w: which output is the widest.
Steps qkv_steps(CaseStep step) {
  const int64_t widest = step.sizes['n'];
  for (int64_t i = 0; i < 3; ++i) step.sizes["abc"[i]] = i == step.sizes['w'] ? widest : ceil_div(widest, 3);
  if (step.sizes['w'] == 3) step.sizes['a'] = step.sizes['b'] = step.sizes['c'] = widest;
  return {step};
}

// s: the last frequency's divisor, or 0 for no divisors.
Steps rope_table_steps(CaseStep step) {
  const auto last = static_cast<double>(step.sizes['s']);
  std::vector<double> divisors(last == 0 ? 0 : step.sizes['i']);
  for (size_t i = 0; i < divisors.size(); ++i) {
    divisors[i] = std::lerp(1.0, last, static_cast<double>(i + 1) / static_cast<double>(divisors.size()));
  }
  step.attrs["divisors"] = divisors;
  return {step};
}

// h: heads.
Steps rope_steps(CaseStep step) {
  step.sizes['w'] = step.sizes['h'] * 2 * step.sizes['i'];
  return {step};
}

CaseStep tokens_from(int64_t position, int64_t count, CaseStep step) {
  step.sizes['t'] = count;
  step.indices.resize(count);
  std::iota(step.indices.begin(), step.indices.end(), static_cast<int32_t>(position));
  return step;
}

// p: tokens that came before. s: tokens after those, which a rewind has left in the caches.
// r: 1 if the positions fall instead of rising.
Steps attention_steps(CaseStep step) {
  Sizes& size = step.sizes;
  const int64_t window = std::get<int64_t>(step.attrs["window"]);
  const int64_t earlier = size['p'] + size['s'];
  const int64_t next = size['p'] + size['t'];
  size['c'] = std::max({earlier, next + 1, window + 1});
  size['u'] = size['g'] * size['d'];
  size['w'] = round_up(size['h'], size['g']) * size['d'];
  step.attrs["head_dim"] = size['d'];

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

OpCases attention_cases() {
  return {
      {rows(),
       {'h', 4, 9, {1, 7, 18}},
       {'g', 2, 3, {1, 3}},
       {'d', 20, 64, {1, 7, 16, 32, 33, 64, 80, 128, 256}},
       {'s', 0, 0, {3, 70}},
       {'r', 0, 0, {1}},
       {'p', 11, 512, {0, 15, 16, 31, 32, 63, 64, 127, 128, 255, 256, 600, 4099}}},
      {{"window", {int64_t{0}, int64_t{1}, int64_t{5}, int64_t{16}, int64_t{130}}}, {"scale", {0.0, 0.3}}},
      attention_steps};
}

ByName<OpCases> builtin_cases() {
  const std::vector<Value> eps{1e-5, 1e-12, 0.25};
  const std::vector<Value> silu{std::string("silu")};
  const std::vector<FreeSize> product{rows(), width('n', 1536), depth('k')};
  const std::vector<Corner> long_prompt{{{{'t', 263}, {'n', 70}, {'k', 131}}}};
  return {
      {"embedding", {{rows(), width('v', 4096), width('e', 576)}}},
      {"last_rows", {{rows('r'), {'s', 3, 0, {0, 40}}, width('e', 576)}, {}, last_rows_steps}},
      {"activation", {{rows(), width('e', 1536)}, {{"function", silu}}}},
      {"rmsnorm", {{rows(), {'h', 1, 1, {2, 5}}, depth('g')}, {{"eps", eps}}, rmsnorm_steps}},
      {"layernorm", {{rows(), depth('e')}, {{"eps", eps}}}},
      {"linear", {.sizes = product, .corners = long_prompt}},
      {"gated_linear", {.sizes = product, .attrs = {{"activation", silu}}, .corners = long_prompt}},
      {"qkv_linear", {{rows(), width('n', 576), {'w', 0, 0, {1, 2, 3}}, depth('k')}, {}, qkv_steps}},
      {"rope_table",
       {{rows(), {'s', 0, 0, {8}}, width('i', 32)},
        {{"theta", {1e4, 1e6}}, {"magnitude", {1.0, 1.2}}},
        rope_table_steps}},
      {"rope", {{rows(), {'h', 3, 9, {1, 8}}, width('i', 32)}, {}, rope_steps}},
      {"attention", attention_cases()},
      {tensor_op_name, tensor_op_cases()},
  };
}

std::vector<FreeSize> each_letter(const OpSpec& spec) {
  std::string letters = spec.loops;
  for (const ArgSpec& arg : spec.args) letters += arg.axes;
  std::vector<FreeSize> sizes;
  for (const char letter : letters) {
    if (std::ranges::count(sizes, letter, &FreeSize::letter) != 0) continue;
    sizes.push_back(sizes.empty() ? rows(letter) : width(letter, sizes.size() < 3 ? 576 : 4));
    // The work may grow with the product of all the sizes.
    if (sizes.size() > 3) sizes.back().usual = 2;
  }
  return sizes;
}

void add_values(const AttrSpec& attr, std::vector<Value>& values) {
  const auto add = [&](const Value& value) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  };
  if (attr.fallback) add(*attr.fallback);
  if (attr.sample) add(*attr.sample);
  for (const std::string& choice : attr.choices) add(choice);
}

}  // namespace

OpCases cases_of(const OpSpec& spec) {
  OpCases cases = builtin_cases()[spec.name];
  if (cases.sizes.empty()) cases = training_cases()[spec.name];
  if (cases.sizes.empty()) cases.sizes = each_letter(spec);
  for (const AttrSpec& attr : spec.attrs) add_values(attr, cases.attrs[attr.name]);
  std::erase_if(cases.attrs, [](const auto& entry) { return entry.second.empty(); });
  if (cases.steps == nullptr) {
    const bool has_state = std::ranges::count(spec.args, Direction::state, &ArgSpec::direction) != 0;
    cases.steps = has_state ? +[](CaseStep step) { return Steps{step, step, std::move(step)}; }
                            : +[](CaseStep step) { return Steps{std::move(step)}; };
  }
  return cases;
}

}  // namespace ck
