// The built-in ops in float64, written from <ckernel/ops.h> alone. They share no code with any kernel.
#include "conformance/references/references.hpp"

#include <algorithm>

#include <ckernel/ops.h>

#include "conformance/references/reference_parts.hpp"
#include "ops/abi_node.hpp"
#include "support/error.hpp"

namespace ck::conformance {
namespace {

void embedding(const Problem& in, Solution& out) {
  auto to = out[CK_EMBEDDING_OUT].begin();
  for (const double id : in.args[CK_EMBEDDING_IDS]) {
    for (const double value : run_of(in.args[CK_EMBEDDING_TABLE], std::llround(id), extent(in, 'e'))) {
      *to++ = {value};
    }
  }
}

void last_rows(const Problem& in, Solution& out) {
  auto to = out[CK_LAST_ROWS_OUT].begin();
  for (const double value : Row(in.args[CK_LAST_ROWS_INPUT]).last(out[CK_LAST_ROWS_OUT].size()))
    *to++ = {value};
}

template <class Operation>
void binary(const Problem& in, Solution& out) {
  std::ranges::transform(in.args[CK_BINARY_A], in.args[CK_BINARY_B], out[CK_BINARY_OUT].begin(),
                         [](double a, double b) { return Estimate{Operation()(a, b)}; });
}

void activation(const Problem& in, Solution& out) {
  for (size_t i = 0; Estimate & result : out[CK_ACTIVATION_OUT]) {
    result = activate(in.op.integer(CK_ACTIVATION_FUNCTION), {in.args[CK_ACTIVATION_INPUT][i]});
    if (in.op.operands[CK_ACTIVATION_FACTOR]) result = result * Estimate{in.args[CK_ACTIVATION_FACTOR][i]};
    ++i;
  }
}

template <bool Centred>
void norm(const Problem& in, Solution& out) {
  const Values& gamma = in.args[CK_NORM_GAMMA];
  const int64_t length = std::ssize(gamma);
  for (int64_t run = 0; run < std::ssize(in.args[CK_NORM_INPUT]) / length; ++run) {
    const Row x = run_of(in.args[CK_NORM_INPUT], run, length);
    const Moments moments = moments_of(x, Centred, in.op.real(CK_NORM_EPS));
    for (int64_t i = 0; i < length; ++i) {
      const Estimate scaled = moments.normalise(x[i]) * Estimate{gamma[i]};
      out[CK_NORM_OUT][run * length + i] = Centred ? scaled + Estimate{in.args[CK_NORM_BETA][i]} : scaled;
    }
  }
}

/// input[t,k] times weight[n,k], plus any bias[n].
std::vector<Estimate> project(const Problem& in, int input, int weight, int bias) {
  const Operand& matrix = *in.op.operands[weight];
  RoundedInput x{in.args[input]};
  Values all_weights = in.args[weight];
  Values minimums = in.minimums[weight];
  if (in.licence == Licence::int8 && is_quantized(matrix.dtype)) x = rounded_to_int8(x.values);
  if (in.licence == Licence::bf16 && (is_quantized(matrix.dtype) || matrix.dtype == DType::bf16)) {
    x.values = rounded(DType::bf16, x.values);
    all_weights = rounded(DType::bf16, all_weights);
    minimums.clear();
  }
  const int64_t depth = extent(in, 'k');
  // A weight may be its scaled code less a minimum. Kernels sum the two apart, and each sum has its own
  // error, however much of them cancels.
  Values scaled_codes(minimums.size());
  std::ranges::transform(minimums, all_weights, scaled_codes.begin(), std::plus());
  std::vector<Estimate> sums;
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    for (int64_t n = 0; n < matrix.shape[0]; ++n) {
      // The bias may be the sum's first term.
      const double start = in.op.operands[bias] ? in.args[bias][n] : 0;
      const Row weights = run_of(all_weights, n, depth);
      const Row row = run_of(x.values, t, depth);
      Estimate sum = minimums.empty()
                         ? dot(row, weights)
                         : dot(row, run_of(scaled_codes, n, depth)) - dot(row, run_of(minimums, n, depth));
      for (int64_t k = 0; k < depth && !x.slack.empty(); ++k)
        sum.error += x.slack[t * depth + k] * std::abs(weights[k]);
      sums.push_back(Estimate{start, std::abs(start) * sum_error(depth)} + sum);
    }
  }
  return sums;
}

void linear(const Problem& in, Solution& out) {
  const std::vector<Estimate> sums = project(in, CK_LINEAR_INPUT, CK_LINEAR_WEIGHT, CK_LINEAR_BIAS);
  for (size_t i = 0; i < sums.size(); ++i) {
    const double residual = in.op.operands[CK_LINEAR_RESIDUAL] ? in.args[CK_LINEAR_RESIDUAL][i] : 0;
    out[CK_LINEAR_OUT][i] = activate(in.op.integer(CK_LINEAR_ACTIVATION), sums[i]) +
                            Estimate{residual, std::abs(residual) * sum_error(extent(in, 'k'))};
  }
}

void gated_linear(const Problem& in, Solution& out) {
  std::ranges::transform(
      project(in, CK_GATED_INPUT, CK_GATED_GATE_WEIGHT, CK_GATED_GATE_BIAS),
      project(in, CK_GATED_INPUT, CK_GATED_UP_WEIGHT, CK_GATED_UP_BIAS), out[CK_GATED_OUT].begin(),
      [&](Estimate gate, Estimate up) { return activate(in.op.integer(CK_GATED_ACTIVATION), gate) * up; });
}

void qkv_linear(const Problem& in, Solution& out) {
  out[CK_QKV_Q] = project(in, CK_QKV_INPUT, CK_QKV_WQ, CK_QKV_BQ);
  out[CK_QKV_K] = project(in, CK_QKV_INPUT, CK_QKV_WK, CK_QKV_BK);
  out[CK_QKV_V] = project(in, CK_QKV_INPUT, CK_QKV_WV, CK_QKV_BV);
}

void rope_table(const Problem& in, Solution& out) {
  const auto& divisors = std::get<Values>(in.op.attrs[CK_ROPE_TABLE_DIVISORS]);
  const Estimate magnitude{in.op.real(CK_ROPE_TABLE_MAGNITUDE)};
  const int64_t columns = extent(in, 'i');
  for (int64_t i = 0; i < columns; ++i) {
    const double logarithm =
        -std::log(in.op.real(CK_ROPE_TABLE_THETA)) * static_cast<double>(i) / static_cast<double>(columns);
    const double frequency = std::exp(logarithm) / (divisors.empty() ? 1 : divisors[i]);
    for (int64_t t = 0; t < extent(in, 't'); ++t) {
      const double angle = in.args[CK_ROPE_TABLE_POSITIONS][t] * frequency;
      // The power magnifies the rounding of its exponent by the logarithm.
      const double error = (angle * (std::abs(logarithm) + 8) + 4) * fp32_unit;
      out[CK_ROPE_TABLE_COS][t * columns + i] = magnitude * Estimate{std::cos(angle), error};
      out[CK_ROPE_TABLE_SIN][t * columns + i] = magnitude * Estimate{std::sin(angle), error};
    }
  }
}

void rope(const Problem& in, Solution& out) {
  const Values& x = in.args[CK_ROPE_INPUT];
  const int64_t half = extent(in, 'i');
  const double direction = in.op.integer(CK_ROPE_INVERSE) == 1 ? -1 : 1;
  for (int64_t at = 0; at < std::ssize(x); ++at) {
    const int64_t angle = at / extent(in, 'w') * half + at % half;
    const double partner = at / half % 2 == 0 ? -x[at + half] : x[at - half];
    out[CK_ROPE_OUT][at] = Estimate{x[at]} * Estimate{in.args[CK_ROPE_COS][angle]} +
                           Estimate{direction * partner} * Estimate{in.args[CK_ROPE_SIN][angle]};
  }
}

/// A cache with the step's rows stored in it.
Values updated_cache(const Problem& in, int cache, int rows) {
  const Values fresh = rounded(in.op.operands[cache]->dtype, in.args[rows]);
  const int64_t heads = extent(in, 'g');
  const int64_t width = extent(in, 'd');
  Values values = in.args[cache];
  for (int64_t run = 0; run < extent(in, 't') * heads; ++run) {
    const int64_t slot = std::llround(in.args[CK_ATTENTION_POSITIONS][run / heads]);
    std::ranges::copy(run_of(fresh, run, width), &values[(run % heads * extent(in, 'c') + slot) * width]);
  }
  return values;
}

void attention(const Problem& in, Solution& out) {
  const Values keys = updated_cache(in, CK_ATTENTION_K_CACHE, CK_ATTENTION_K);
  const Values values = updated_cache(in, CK_ATTENTION_V_CACHE, CK_ATTENTION_V);
  for (size_t i = 0; i < keys.size(); ++i) {
    out[CK_ATTENTION_K_CACHE][i] = {keys[i]};
    out[CK_ATTENTION_V_CACHE][i] = {values[i]};
  }
  const bool in_bf16 = in.licence == Licence::bf16 &&
                       licenses_bf16(in.op.operands[CK_ATTENTION_K_CACHE]->dtype) &&
                       licenses_bf16(in.op.operands[CK_ATTENTION_V_CACHE]->dtype);
  const Values narrow = in_bf16 ? rounded(DType::bf16, values) : Values();
  const int64_t heads = extent(in, 'h');
  const int64_t width = extent(in, 'd');
  const int64_t window = in.op.integer(CK_ATTENTION_WINDOW);
  const double scale = attention_scale(in.op);

  for (int64_t run = 0; run < extent(in, 't') * heads; ++run) {
    const int64_t end = std::llround(in.args[CK_ATTENTION_POSITIONS][run / heads]) + 1;
    const int64_t count = window == 0 ? end : std::min(end, window);
    const int64_t first = run % heads * extent(in, 'g') / heads * extent(in, 'c') + end - count;
    const auto seen = [&](Row cache) {
      return cache.empty() ? cache : cache.subspan(first * width, count * width);
    };
    mix(softmax(run_of(in.args[CK_ATTENTION_Q], run, width), seen(keys), scale, in_bf16), seen(values),
        seen(narrow), std::span(out[CK_ATTENTION_OUT]).subspan(run * width, width));
  }
}

// An op that a backend defines brings its own reference.
void call_backend(const Problem& in, Solution& out) {
  std::vector<Values> values = in.args;
  std::vector<Values> errors(values.size());
  std::vector<double*> value_list(values.size());
  std::vector<double*> error_list(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!in.op.operands[i]) continue;
    values[i].resize(element_count(in.op.operands[i]->shape));
    errors[i].resize(values[i].size());
    value_list[i] = values[i].data();
    error_list[i] = errors[i].data();
  }
  const AbiNode node(in.op);
  const ck_reference problem{sizeof problem, node.get(), value_list.data(), error_list.data()};
  in.op.spec->reference(&problem);
  for (size_t i = 0; i < out.size(); ++i) {
    for (size_t at = 0; at < out[i].size(); ++at) out[i][at] = {values[i][at], errors[i][at]};
  }
}

Reference reference_of(const OpSpec& spec) {
  if (spec.reference != nullptr) return call_backend;
  if (const Reference training = training_reference(spec.name)) return training;
  static const ByName<Reference> builtin{
      {"embedding", embedding},           {"last_rows", last_rows},   {"add", binary<std::plus<>>},
      {"mul", binary<std::multiplies<>>}, {"activation", activation}, {"rmsnorm", norm<false>},
      {"layernorm", norm<true>},          {"linear", linear},         {"gated_linear", gated_linear},
      {"qkv_linear", qkv_linear},         {"rope_table", rope_table}, {"rope", rope},
      {"attention", attention},           {"tensor_op", tensor_op},
  };
  const auto found = builtin.find(spec.name);
  if (found == builtin.end()) fail("op '{}' has no reference", spec.name);
  return found->second;
}

}  // namespace

Solution solve(const Problem& problem) {
  const OpInstance& op = problem.op;
  Solution solution(op.operands.size());
  for (size_t i = 0; i < solution.size(); ++i) {
    if (op.operands[i] && op.spec->args[i].direction != Direction::in) {
      solution[i].resize(element_count(op.operands[i]->shape));
    }
  }
  reference_of (*op.spec)(problem, solution);
  return solution;
}

}  // namespace ck::conformance
