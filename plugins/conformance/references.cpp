// The built-in ops in float64, written from <ckernel/ops.h> alone. They share no code with any kernel.
#include "conformance/references.hpp"

#include <algorithm>
#include <numbers>

#include <ckernel/ops.h>

#include "ops/abi_node.hpp"
#include "support/error.hpp"

namespace ck::conformance {
namespace {

using Row = std::span<const double>;

int64_t extent(const Problem& in, char letter) { return in.op.extents.at(letter); }

/// Run `index` of those of `length` elements.
Row run_of(const Values& values, int64_t index, int64_t length) {
  return Row(values).subspan(index * length, length);
}

Estimate dot(Row a, Row b) {
  double sum = 0;
  double size = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    sum += a[i] * b[i];
    size += std::abs(a[i] * b[i]);
  }
  return {sum, size * sum_error(std::ssize(a))};
}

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
  std::ranges::transform(in.args[CK_ACTIVATION_INPUT], out[CK_ACTIVATION_OUT].begin(),
                         [&](double x) { return activate(in.op.integer(CK_ACTIVATION_FUNCTION), {x}); });
}

template <bool Centred>
void norm(const Problem& in, Solution& out) {
  const Values& gamma = in.args[CK_NORM_GAMMA];
  const int64_t length = std::ssize(gamma);
  const Estimate share{1 / static_cast<double>(length)};
  const Values ones(length, 1);
  Values centred(length);
  for (int64_t run = 0; run < std::ssize(in.args[CK_NORM_INPUT]) / length; ++run) {
    const Row x = run_of(in.args[CK_NORM_INPUT], run, length);
    const Estimate mean = Centred ? dot(x, ones) * share : Estimate{};
    std::ranges::transform(x, centred.begin(), [&](double value) { return value - mean.value; });
    // A mean that is off by some amount adds its square to the variance.
    const Estimate variance =
        dot(centred, centred) * share + Estimate{in.op.real(CK_NORM_EPS), mean.error * mean.error};
    const double inverse = 1 / std::sqrt(variance.value);
    const Estimate scale{inverse, inverse * (variance.error / variance.value / 2 + 4 * fp32_unit)};
    for (int64_t i = 0; i < length; ++i) {
      const Estimate scaled = (Estimate{x[i]} - mean) * scale * Estimate{gamma[i]};
      out[CK_NORM_OUT][run * length + i] = Centred ? scaled + Estimate{in.args[CK_NORM_BETA][i]} : scaled;
    }
  }
}

/// input[t,k] times weight[n,k], plus any bias[n].
std::vector<Estimate> project(const Problem& in, int input, int weight, int bias) {
  const Operand& matrix = *in.op.operands[weight];
  const RoundedInput x =
      in.licensed ? licensed_input(matrix.dtype, in.args[input]) : RoundedInput{in.args[input]};
  const int64_t depth = extent(in, 'k');
  std::vector<Estimate> sums;
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    for (int64_t n = 0; n < matrix.shape[0]; ++n) {
      // The bias may be the sum's first term.
      const double start = in.op.operands[bias] ? in.args[bias][n] : 0;
      const Row weights = run_of(in.args[weight], n, depth);
      Estimate sum = dot(run_of(x.values, t, depth), weights);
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
  for (int64_t at = 0; at < std::ssize(x); ++at) {
    const int64_t angle = at / extent(in, 'w') * half + at % half;
    const double partner = at / half % 2 == 0 ? -x[at + half] : x[at - half];
    out[CK_ROPE_OUT][at] = Estimate{x[at]} * Estimate{in.args[CK_ROPE_COS][angle]} +
                           Estimate{partner} * Estimate{in.args[CK_ROPE_SIN][angle]};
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

// The rounding of both factors of each term to bf16: the worst case, or if less, six standard deviations.
double bf16_dot_error(Row a, Row b) {
  double size = 0;
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    size += std::abs(a[i] * b[i]);
    squares += a[i] * b[i] * a[i] * b[i];
  }
  return bf16_unit * std::min(2.25 * size, 5 * std::sqrt(squares));
}

/// The weight of each of `keys`, a run of rows. The errors leave out what all the weights share.
std::vector<Estimate> softmax(Row query, Row keys, double scale, bool in_bf16) {
  std::vector<Estimate> weights;
  for (size_t at = 0; at < keys.size(); at += query.size()) {
    const Row key = keys.subspan(at, query.size());
    const Estimate rounding{0, in_bf16 ? bf16_dot_error(query, key) : 0};
    weights.push_back((dot(query, key) + rounding) * Estimate{scale});
  }
  const double highest = std::ranges::max(weights, {}, &Estimate::value).value;
  double total = 0;
  for (Estimate& weight : weights) {
    const Estimate exponent = weight - Estimate{highest};
    const double power = std::exp(exponent.value);
    weight = {power, power * (std::expm1(exponent.error) + 16 * fp32_unit)};
    total += power;
  }
  for (Estimate& weight : weights) weight = {weight.value / total, weight.error / total};
  return weights;
}

/// The weighted mean of `values`, a run of rows. `narrow` holds them as bf16 if the licence is used.
void mix(std::span<const Estimate> weights, Row values, Row narrow, std::span<Estimate> out) {
  // A lone weight is 1, which rounding leaves as it is.
  const bool rounds_weights = !narrow.empty() && weights.size() > 1;
  const double relative = sum_error(std::ssize(weights)) + (rounds_weights ? bf16_unit : 0);
  for (size_t at = 0, slot = 0; slot < weights.size(); ++slot) {
    for (Estimate& mean : out) mean.value += weights[slot].value * values[at++];
  }
  for (size_t at = 0; const Estimate& weight : weights) {
    for (Estimate& mean : out) {
      const double value = values[at];
      // A kernel may narrow a value before the cache has rounded it.
      const double narrowing = narrow.empty() ? 0 : std::abs(narrow[at] - value) + 2 * fp16_error(value);
      mean.error += weight.error * std::abs(value - mean.value) +
                    weight.value * (relative * (std::abs(value) + std::abs(mean.value)) + narrowing);
      ++at;
    }
  }
}

void attention(const Problem& in, Solution& out) {
  const Values keys = updated_cache(in, CK_ATTENTION_K_CACHE, CK_ATTENTION_K);
  const Values values = updated_cache(in, CK_ATTENTION_V_CACHE, CK_ATTENTION_V);
  for (size_t i = 0; i < keys.size(); ++i) {
    out[CK_ATTENTION_K_CACHE][i] = {keys[i]};
    out[CK_ATTENTION_V_CACHE][i] = {values[i]};
  }
  const bool in_bf16 = in.licensed && licenses_bf16(in.op.operands[CK_ATTENTION_K_CACHE]->dtype) &&
                       licenses_bf16(in.op.operands[CK_ATTENTION_V_CACHE]->dtype);
  const Values narrow = in_bf16 ? rounded(DType::bf16, values) : Values();
  const int64_t heads = extent(in, 'h');
  const int64_t width = extent(in, 'd');
  const int64_t window = in.op.integer(CK_ATTENTION_WINDOW);
  const double given_scale = in.op.real(CK_ATTENTION_SCALE);
  const double scale = given_scale != 0 ? given_scale : std::pow(width, -0.5);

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

using Reference = void (*)(const Problem&, Solution&);

Reference reference_of(const OpSpec& spec) {
  if (spec.reference != nullptr) return call_backend;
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

// Each smooth function is x times a share from 0 to 1. None is steeper than 1.13.
Estimate activate(int64_t function, Estimate input) {
  const double x = input.value;
  const auto times = [&](double share) -> Estimate {
    return {x * share, 1.13 * input.error + 16 * fp32_unit * std::abs(x)};
  };
  switch (function) {
    case CK_FUNCTION_NONE:
      return input;
    case CK_FUNCTION_RELU:
      return {std::max(x, 0.0), input.error};
    case CK_FUNCTION_SILU:
      return times((1 + std::tanh(x / 2)) / 2);
    case CK_FUNCTION_GELU:
      return times((1 + std::erf(x * std::sqrt(0.5))) / 2);
    case CK_FUNCTION_GELU_TANH:
      return times(1 / (1 + std::exp(-std::sqrt(8 / std::numbers::pi) * x * (1 + 0.044715 * x * x))));
    default:
      fail("activation function {} has no reference", function);
  }
}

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
