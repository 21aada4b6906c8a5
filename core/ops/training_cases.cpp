// The cases of the ops that only training needs.
#include <array>

#include "ops/case_parts.hpp"
#include "support/arithmetic.hpp"

namespace ck::case_parts {
namespace {

// Many of these ops sum over the rows, and cut them into blocks.
FreeSize batch(std::initializer_list<int64_t> longer) {
  FreeSize size = rows();
  size.others.insert(size.others.end(), {31, 32, 65});
  size.others.insert(size.others.end(), longer);
  return size;
}

// The second step adds to sums that are not zero.
Steps twice(CaseStep step) { return {step, std::move(step)}; }

// h: runs in a row.
Steps rmsnorm_steps(CaseStep step) {
  step.sizes['e'] = step.sizes['h'] * step.sizes['g'];
  return twice(std::move(step));
}

// p: updates that came before. The first step leaves weights and moments for the others to change.
Steps adamw_steps(CaseStep step) {
  step.sizes['o'] = 1;
  Steps steps(3, step);
  for (int32_t i = 0; i < 3; ++i) steps[i].indices = {static_cast<int32_t>(step.sizes['p']) + i};
  return steps;
}

// s: the longest sequence, or 0 for only one. p: added to the first position, and to all that are not 0.
Steps packed_steps(CaseStep step) {
  Sizes& size = step.sizes;
  size['u'] = size['g'] * size['d'];
  size['w'] = round_up(size['h'], size['g']) * size['d'];
  step.attrs["head_dim"] = size['d'];

  const int64_t longest = size['s'] == 0 ? size['t'] : size['s'];
  const std::array<int64_t, 6> lengths{longest, 1, longest / 2 + 1, 1, 1, longest / 3 + 1};
  for (size_t sequence = 0; std::ssize(step.indices) < size['t']; ++sequence) {
    for (int64_t i = 0; i < lengths[sequence % lengths.size()]; ++i) {
      step.indices.push_back(static_cast<int32_t>(i == 0 && sequence > 0 ? 0 : i + size['p']));
    }
  }
  step.indices.resize(size['t']);
  return {std::move(step)};
}

OpCases packed_cases(InputRules rules) {
  const auto window = [](int64_t rows) { return ByName<Value>{{"window", rows}}; };
  return {.sizes = {batch({130}),
                    {'s', 13, 256, {0, 1, 2, 4, 16, 31, 32, 33}},
                    {'p', 0, 0, {5}},
                    {'h', 4, 9, {1, 7, 18}},
                    {'g', 2, 3, {1, 3}},
                    {'d', 20, 64, {1, 7, 16, 31, 32, 33, 64, 80, 128, 256}}},
          .attrs = {{"window", {int64_t{0}, int64_t{1}, int64_t{5}, int64_t{16}}}, {"scale", {0.0, 0.3}}},
          .steps = packed_steps,
          .corners = {{{{'t', 430}, {'s', 261}}, window(0)},
                      {{{'t', 300}, {'s', 0}, {'h', 2}, {'g', 1}, {'d', 64}}, window(130)},
                      {{{'t', 270}, {'s', 129}, {'h', 3}, {'g', 1}, {'d', 33}, {'p', 5}}},
                      {{{'t', 260}, {'s', 128}, {'h', 2}, {'d', 32}}, window(64)},
                      {{{'t', 530}, {'s', 0}, {'h', 2}, {'g', 1}, {'d', 8}}, window(0)}},
          .rules = std::move(rules)};
}

OpCases loss_cases() {
  FreeSize classes = width('n', 4096);
  classes.others.insert(classes.others.end(), {256, 257, 601});
  FreeSize inner = width('k', 576);
  inner.others.push_back(577);
  return {.sizes = {batch({130, 256, 271}), classes, inner},
          .steps = twice,
          .corners = {{{{'t', 275}, {'n', 613}, {'k', 9}}},
                      {{{'t', 530}, {'n', 290}, {'k', 5}}},
                      {{{'t', 35}, {'n', 2100}, {'k', 17}}},
                      {{{'t', 33}, {'n', 65}, {'k', 1031}}}},
          .rules = {.sparse = "shares"}};
}

}  // namespace

ByName<OpCases> training_cases() {
  const ByName<std::vector<Value>> eps{{"eps", {1e-5, 1e-12, 0.25}}};
  const InputRules on_input{.stressed = "input"};
  const FreeSize summed_rows = batch({130, 256, 513, 1031});
  return {
      {"cast", {{rows(), width('e', 576)}, {{"scale", {1.0, 0.3}}}}},
      {"packed_attention", packed_cases({})},
      {"packed_attention_backward", packed_cases({.takes_nan = false})},
      {"linear_cross_entropy", loss_cases()},
      {"linear_input_backward",
       {.sizes = {batch({130, 271}), width('k', 1536), depth('n')},
        .corners = {{{{'t', 271}, {'k', 70}, {'n', 530}}}, {{{'t', 40}, {'k', 610}, {'n', 290}}}}}},
      {"linear_weight_backward",
       {.sizes = {summed_rows, width('n', 1536), width('k', 576)},
        .steps = twice,
        .corners = {{{{'t', 530}, {'n', 271}, {'k', 33}}}, {{{'t', 270}, {'n', 40}, {'k', 610}}}}}},
      {"bias_backward", {{summed_rows, width('n', 1536)}, {}, twice}},
      {"embedding_backward", {{batch({271}), {'v', 11, 4096, {1, 2, 130}}, width('e', 576)}, {}, twice}},
      {"activation_backward",
       {.sizes = {rows(), width('e', 1536)},
        .attrs = {{"function", {std::string("silu")}}},
        .rules = on_input}},
      {"rmsnorm_backward",
       {{batch({271}), {'h', 1, 1, {2, 5}}, depth('g')}, eps, rmsnorm_steps, {}, on_input}},
      {"layernorm_backward", {{batch({271}), depth('e')}, eps, twice, {}, on_input}},
      {"sum_of_squares", {{rows('r'), depth('c')}}},
      {"adamw", {{rows('r'), {'p', 0, 10, {1, 9, 100'000}}, width('c', 576)}, {}, adamw_steps}},
  };
}

}  // namespace ck::case_parts
