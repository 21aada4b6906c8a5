// What the recurrent ops' forms for training share.
#pragma once

#include <array>

#include "ops/builtin/recurrent/parts.hpp"

namespace ck::builtin {

/// `result` is out or d_out.
inline std::vector<ArgSpec> packed_args(const ArgSpec& result, const std::vector<ArgSpec>& own,
                                        const std::vector<ArgSpec>& gradients = {}) {
  std::vector<ArgSpec> args{in("input", "tc"), indices("positions", 0), result};
  args.insert(args.end(), own.begin(), own.end());
  args.insert(args.end(), gradients.begin(), gradients.end());
  return args;
}

/// Adds the node of the op's backward op, which takes all its inputs.
inline void emit_backward(Differentiation& d, const std::vector<Binding>& gradients) {
  const OpSpec& spec = *d.op().spec;
  std::vector<Binding> bindings{{"d_out", d.gradient(CK_RECURRENT_OUT)}};
  for (size_t arg = 0; arg < spec.args.size(); ++arg) {
    if (arg != CK_RECURRENT_OUT) bindings.push_back({spec.args[arg].name, d.value(arg)});
  }
  bindings.insert(bindings.end(), gradients.begin(), gradients.end());
  d.emit(spec.name + "_backward", std::move(bindings), d.attrs());
}

/// The longest sequence, or 0 for only one.
inline FreeSize longest_sequence() {
  return {.letter = 's', .usual = 13, .large = 256, .others = {0, 1, 2, 4, 31, 32, 33}};
}

/// The first sequence starts at a position that is not 0.
inline CaseStep with_sequences(CaseStep step) {
  const int64_t longest = step.sizes['s'] == 0 ? step.sizes['t'] : step.sizes['s'];
  const std::array<int64_t, 5> lengths{longest, 1, longest / 2 + 1, 1, longest / 3 + 1};
  for (size_t sequence = 0; std::ssize(step.indices) < step.sizes['t']; ++sequence) {
    for (int32_t i = 0; i < lengths[sequence % lengths.size()]; ++i)
      step.indices.push_back(sequence == 0 ? i + 3 : i);
  }
  step.indices.resize(step.sizes['t']);
  return step;
}

inline OpCases packed_conv_cases() {
  return {.sizes = {batch({130}), longest_sequence(), width('c', 8192), conv_taps()},
          .attrs = {{"activation", {std::string("silu")}}},
          .steps = [](CaseStep step) { return Steps{with_sequences(std::move(step))}; }};
}

// The scans.

/// The state gave the depth. A rate that is stored as A_log is trained as that, so that it stays negative.
inline void adapt_scan(Node& node, Graph& graph) {
  const BufferIndex buffers(graph);
  node.attrs["depth"] = graph.shape_of(buffers.at(node.bound("state")))[2];
  const std::string& name = buffers.storage(node.bound("rate")).name;
  std::optional<Source>& source = std::ranges::find(graph.buffers, name, &Buffer::name)->source;
  if (!source || source->transform != Transform::minus_exp) return;
  int64_t uses = 0;
  for (const Node& other : graph.nodes) {
    for (const Binding& binding : other.bindings)
      uses += buffers.storage(binding.buffer).name == name ? 1 : 0;
  }
  if (uses > 1) fail("its rate '{}' is trained as a logarithm, so nothing else may read it", name);
  source->transform = Transform::none;
  node.attrs["rate_form"] = std::string("log");
}

inline TrainingForm scan_training_form(const char* stateless_op) {
  return {.stateless_op = stateless_op, .adapt = adapt_scan};
}

inline std::vector<AttrSpec> packed_scan_attrs(std::vector<AttrSpec> attrs) {
  attrs.push_back({.name = "depth", .type = AttrType::integer});
  attrs.push_back({.name = "rate_form",
                   .type = AttrType::choice,
                   .fallback = std::string("plain"),
                   .choices = {"plain", "log"}});
  return attrs;
}

inline std::vector<ArgSpec> scan_gradients(const char* own) {
  return {out("d_input", "tc"), out("d_dt", "th"), out("d_rate", "th"), out(own, "th")};
}

inline void refine_packed_scan(OpInstance& op) {
  auto& size = op.extents;
  size['d'] = op.integer(CK_PACKED_SCAN_DEPTH);
  if (size['d'] < 1) fail("depth must be at least 1");
  if (size['w'] % size['h'] != 0) fail("{} columns are not {} equal heads", size['w'], size['h']);
  size['e'] = size['w'] / size['h'];
  refine_scan(op);
}

inline void scan_gradient(Differentiation& d) {
  const auto& args = d.op().spec->args;
  const std::string d_dt = d.scratch(CK_PACKED_SCAN_DT);
  const std::string d_rate = d.scratch(CK_PACKED_SCAN_DT);
  const std::string d_own = d.scratch(CK_PACKED_SCAN_DT);
  emit_backward(d, {{"d_input", d.new_term(CK_RECURRENT_INPUT)},
                    {"d_dt", d_dt},
                    {"d_rate", d_rate},
                    {"d_" + args[CK_PACKED_SCAN_OWN].name, d_own}});
  const auto add_rows = [&](size_t arg, const std::string& rows) {
    if (args[arg].axes == "th") return d.add_term(arg, rows);
    if (d.wants(arg)) d.emit("bias_backward", {{"d_out", rows}, {"d_bias", d.running_sum(arg)}}, {});
  };
  add_rows(CK_PACKED_SCAN_DT, d_dt);
  add_rows(CK_PACKED_SCAN_DT_BIAS, d_dt);
  add_rows(CK_PACKED_SCAN_RATE, d_rate);
  add_rows(CK_PACKED_SCAN_OWN, d_own);
}

inline Steps packed_scan_steps(CaseStep step) {
  size_scan(step.sizes);
  step.attrs["depth"] = step.sizes['d'];
  return {with_sequences(std::move(step))};
}

inline OpCases packed_scan_cases(int64_t large_groups, int64_t large_group, int64_t large_head) {
  OpCases cases = scan_cases(large_groups, large_group, large_head);
  std::erase_if(cases.sizes, [](const FreeSize& size) { return size.letter == 'n' || size.letter == 'm'; });
  cases.sizes.insert(cases.sizes.begin() + 1, longest_sequence());
  cases.steps = packed_scan_steps;
  // Long sequences, a model's own sizes, and so many heads that kernels take several together.
  cases.corners = {{.sizes = {{'t', 230}, {'s', 129}, {'r', 3}}},
                   {.sizes = {{'t', 70}, {'s', 0}, {'g', 1}, {'r', 1}, {'e', 128}, {'d', 128}}},
                   {.sizes = {{'t', 80}, {'s', 40}, {'r', 24}, {'e', 3}, {'d', 5}}}};
  cases.rules = {.stressed = CK_PACKED_SCAN_DT, .negative = CK_PACKED_SCAN_RATE, .takes_nan = false};
  return cases;
}

inline void refine_packed_delta(OpInstance& op) {
  refine_packed_scan(op);
  refine_delta(op);
}
inline OpCases packed_delta_cases() { return packed_scan_cases(16, 2, 128); }

inline void refine_packed_mamba2(OpInstance& op) {
  refine_packed_scan(op);
  refine_mamba2(op);
}
inline OpCases packed_mamba2_cases() { return packed_scan_cases(1, 48, 64); }

}  // namespace ck::builtin
