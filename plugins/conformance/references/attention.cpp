// RoPE, and attention with caches and without.
#include <algorithm>

#include <ckernel/encoder_ops.h>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references {
namespace {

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

double attention_scale(const OpInstance& op) {
  const double given = op.real(CK_ATTENTION_SCALE);
  return given != 0 ? given : std::pow(op.integer(CK_ATTENTION_HEAD_DIM), -0.5);
}

/// The weight of each of `keys`, a run of rows, and then of the sink, if there is one. The errors leave out
/// what all the weights share.
std::vector<Estimate> softmax(Row query, Row keys, double scale, bool in_bf16, Row sink = {}) {
  std::vector<Estimate> weights;
  for (size_t at = 0; at < keys.size(); at += query.size()) {
    const Row key = keys.subspan(at, query.size());
    const Estimate rounding{0, in_bf16 ? bf16_dot_error(query, key) : 0};
    weights.push_back((dot(query, key) + rounding) * Estimate{scale});
  }
  for (const double score : sink) weights.push_back({score, 2 * fp32_unit * std::abs(score)});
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

/// The arguments of any op with caches or pools. Those that it lacks are empty.
struct Cached {
  const Problem& in;
  Row positions;
  Row sequences;
  Row page_table;
  Row sinks;

  /// Where a position of row t's sequence lies in a cache or a pool, in runs of head_dim.
  int64_t slot_of(int64_t t, int64_t kv_head, int64_t position) const {
    if (page_table.empty()) return kv_head * extent(in, 'c') + position;
    const int64_t page =
        std::llround(page_table[std::llround(sequences[t]) * extent(in, 'm') + position / CK_PAGE_SLOTS]);
    return (page * extent(in, 'g') + kv_head) * CK_PAGE_SLOTS + position % CK_PAGE_SLOTS;
  }

  /// A cache with the step's rows stored in it.
  Values updated(int cache, int rows) const {
    const Values fresh = rounded(in.op.operands[cache]->dtype, in.args[rows]);
    const int64_t heads = extent(in, 'g');
    const int64_t width = extent(in, 'd');
    Values values = in.args[cache];
    for (int64_t run = 0; run < extent(in, 't') * heads; ++run) {
      const int64_t position = std::llround(positions[run / heads]);
      std::ranges::copy(run_of(fresh, run, width),
                        &values[slot_of(run / heads, run % heads, position) * width]);
    }
    return values;
  }
};

/// The last two arguments are the places of the output and of the keys. The values follow those.
void attend(const Cached& op, const Values& keys, const Values& values, Solution& out, int result,
            int k_cache) {
  const Problem& in = op.in;
  for (size_t i = 0; i < keys.size(); ++i) {
    out[k_cache][i] = {keys[i]};
    out[k_cache + 1][i] = {values[i]};
  }
  const bool in_bf16 = in.licence == Licence::bf16 && licenses_bf16(in.op.operands[k_cache]->dtype) &&
                       licenses_bf16(in.op.operands[k_cache + 1]->dtype);
  const Values narrow = in_bf16 ? rounded(DType::bf16, values) : Values();
  const int64_t heads = extent(in, 'h');
  const int64_t width = extent(in, 'd');
  const int64_t window = in.op.integer(CK_ATTENTION_WINDOW);
  const double scale = attention_scale(in.op);

  for (int64_t run = 0; run < extent(in, 't') * heads; ++run) {
    const int64_t end = std::llround(op.positions[run / heads]) + 1;
    const int64_t count = window == 0 ? end : std::min(end, window);
    const int64_t kv_head = run % heads * extent(in, 'g') / heads;
    const Row sink = op.sinks.empty() ? Row() : op.sinks.subspan(run % heads, 1);
    const auto seen = [&](const Values& cache) {
      Values rows;
      for (int64_t position = end - count; position < end && !cache.empty(); ++position) {
        const Row slot = run_of(cache, op.slot_of(run / heads, kv_head, position), width);
        rows.insert(rows.end(), slot.begin(), slot.end());
      }
      if (!cache.empty()) rows.resize(rows.size() + sink.size() * width);
      return rows;
    };
    const Row query = run_of(in.args[CK_ATTENTION_Q], run, width);
    const std::span means = std::span(out[result]).subspan(run * width, width);
    mix(softmax(query, Row(seen(keys)).first(count * width), scale, in_bf16, sink), seen(values),
        seen(narrow), means);
    // Beside a sink all the other weights may be subnormal, and an exponential may give 0 for those.
    for (Estimate& mean : means) mean.error += sink.empty() ? 0 : 0x1p-120 * static_cast<double>(count);
  }
}

void store_and_attend(const Cached& op, Solution& out) {
  attend(op, op.updated(CK_ATTENTION_K_CACHE, CK_ATTENTION_K),
         op.updated(CK_ATTENTION_V_CACHE, CK_ATTENTION_V), out, CK_ATTENTION_OUT, CK_ATTENTION_K_CACHE);
}

void only_attend(const Problem& in, Row sequences, Row page_table, Solution& out) {
  const Row positions = Row(in.args[CK_SHARED_POSITIONS]).last(extent(in, 't'));
  attend({in, positions, sequences, page_table}, in.args[CK_SHARED_K_CACHE], in.args[CK_SHARED_V_CACHE], out,
         CK_SHARED_OUT, CK_SHARED_K_CACHE);
}

/// One head of one row in attention without caches, and the rows that it sees.
struct Query {
  /// Where it lies in q, and where its first key lies in k.
  int64_t at;
  int64_t first_key;
  Row values;
  Row keys;
  Row seen_values;
  /// Empty for none.
  Row sink;
  /// Dropout's factor for each row that it sees.
  Values factors;

  /// Of those rows, and then of the sink.
  Distribution distribution(double scale) const {
    std::vector<Estimate> scores = scores_of(values, keys, scale);
    for (const double score : sink) scores.push_back({score, 2 * fp32_unit * std::abs(score)});
    return distribution_of(std::move(scores));
  }
};

void for_each_query(const Problem& in, Row sinks, Row dropout_keys, const auto& visit) {
  const int64_t width = in.op.integer(CK_ATTENTION_HEAD_DIM);
  const int64_t window = in.op.integer(CK_ATTENTION_WINDOW);
  const int64_t heads = extent(in, 'h');
  for (int64_t head = 0; head < heads; ++head) {
    const int64_t kv_column = head * extent(in, 'u') / extent(in, 'w') * width;
    Values keys;
    Values values;
    for (int64_t t = 0, start = 0; t < extent(in, 't'); ++t) {
      const auto append = [&](Values& to, int arg) {
        std::ranges::copy(Row(in.args[arg]).subspan(t * extent(in, 'u') + kv_column, width),
                          std::back_inserter(to));
      };
      append(keys, CK_PACKED_K);
      append(values, CK_PACKED_V);
      if (in.args[CK_PACKED_POSITIONS][t] == 0) start = t;
      const int64_t first = window == 0 ? start : std::max(start, t + 1 - window);
      Values factors(t + 1 - first, 1);
      for (int64_t s = first; s <= t && !dropout_keys.empty(); ++s) {
        factors[s - first] =
            kept(in.op.real(CK_PACKED_RATE), dropout_keys[t], {in.op.integer(CK_PACKED_SALT), head, t - s});
      }
      visit(Query{(t * heads + head) * width, first * extent(in, 'u') + kv_column,
                  run_of(in.args[CK_PACKED_Q], t * heads + head, width), Row(keys).subspan(first * width),
                  Row(values).subspan(first * width), sinks.empty() ? Row() : sinks.subspan(head, 1),
                  std::move(factors)});
    }
  }
}

}  // namespace

void rope_table(const Problem& in, Solution& out) {
  const int64_t count = extent(in, 'i');
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const bool is_long =
        in.op.operands[CK_ROPE_TABLE_LENGTHS] &&
        std::llround(in.args[CK_ROPE_TABLE_LENGTHS][t]) > in.op.integer(CK_ROPE_TABLE_LONG_FROM);
    const auto& divisors = std::get<Values>(is_long ? in.op.attrs[CK_ROPE_TABLE_LONG_DIVISORS]
                                                    : in.op.attrs[CK_ROPE_TABLE_DIVISORS]);
    for (int64_t i = 0; i < count; ++i) {
      const Rotation turn = rotation_of(in.args[CK_ROPE_TABLE_POSITIONS][t], in.op.real(CK_ROPE_TABLE_THETA),
                                        divisors, i, count, in.op.real(CK_ROPE_TABLE_MAGNITUDE));
      out[CK_ROPE_TABLE_COS][t * count + i] = turn.cos;
      out[CK_ROPE_TABLE_SIN][t * count + i] = turn.sin;
    }
  }
}

void rope(const Problem& in, Solution& out) {
  const Values& x = in.args[CK_ROPE_INPUT];
  const int64_t half = extent(in, 'i');
  const double direction = in.op.integer(CK_ROPE_INVERSE) == 1 ? -1 : 1;
  const int64_t head = std::max(in.op.integer(CK_ROPE_HEAD_DIM), 2 * half);
  for (int64_t at = 0; at < std::ssize(x); ++at) {
    const int64_t column = at % head;
    out[CK_ROPE_OUT][at] = {x[at]};
    if (column >= 2 * half) continue;
    const int64_t angle = at / extent(in, 'w') * half + column % half;
    const double partner = column < half ? -x[at + half] : x[at - half];
    out[CK_ROPE_OUT][at] = Estimate{x[at]} * Estimate{in.args[CK_ROPE_COS][angle]} +
                           Estimate{direction * partner} * Estimate{in.args[CK_ROPE_SIN][angle]};
  }
}

void attention(const Problem& in, Solution& out) {
  store_and_attend({in, in.args[CK_ATTENTION_POSITIONS], {}, {}, in.args[CK_ATTENTION_SINKS]}, out);
}

void paged_attention(const Problem& in, Solution& out) {
  store_and_attend({in, in.args[CK_ATTENTION_POSITIONS], in.args[CK_PAGED_SEQUENCES],
                    in.args[CK_PAGED_PAGE_TABLE], in.args[CK_PAGED_SINKS]},
                   out);
}

void shared_attention(const Problem& in, Solution& out) { only_attend(in, {}, {}, out); }

void paged_shared_attention(const Problem& in, Solution& out) {
  only_attend(in, Row(in.args[CK_SHARED_SEQUENCES]).last(extent(in, 't')), in.args[CK_SHARED_PAGE_TABLE],
              out);
}

void encoder_attention(const Problem& in, Solution& out) {
  const int64_t width = in.op.integer(CK_ATTENTION_HEAD_DIM);
  const int64_t window = in.op.integer(CK_ATTENTION_WINDOW);
  const bool causal = in.op.integer(CK_ENCODER_ATTENTION_CAUSAL) == 1;
  const int64_t heads = extent(in, 'h');
  const int64_t kv_heads = extent(in, 'u') / width;
  std::vector<int64_t> text_of;
  for (int64_t text = 0; const double position : in.args[CK_ATTENTION_POSITIONS])
    text_of.push_back(position == 0 ? ++text : text);

  for (int64_t run = 0; run < extent(in, 't') * heads; ++run) {
    const int64_t t = run / heads;
    const auto seen = [&](int arg) {
      Values rows;
      for (int64_t s = 0; s < (causal ? t + 1 : std::ssize(text_of)); ++s) {
        if (text_of[s] != text_of[t] || (window != 0 && std::abs(s - t) >= window)) continue;
        const Row one = run_of(in.args[arg], s * kv_heads + run % heads * kv_heads / heads, width);
        rows.insert(rows.end(), one.begin(), one.end());
      }
      return rows;
    };
    const Row query = run_of(in.args[CK_ATTENTION_Q], run, width);
    mix(softmax(query, seen(CK_ATTENTION_K), attention_scale(in.op), false), seen(CK_ATTENTION_V), {},
        std::span(out[CK_ATTENTION_OUT]).subspan(run * width, width));
  }
}

void packed_attention(const Problem& in, Solution& out) {
  for_each_query(in, in.args[CK_PACKED_SINKS], in.args[CK_PACKED_KEYS], [&](const Query& query) {
    const double scale = attention_scale(in.op);
    const std::span means = std::span(out[CK_PACKED_OUT]).subspan(query.at, query.values.size());
    Values values(query.seen_values.size() + query.sink.size() * means.size());
    for (size_t i = 0; i < query.seen_values.size(); ++i)
      values[i] = query.seen_values[i] * query.factors[i / means.size()];
    mix(softmax(query.values, query.keys, scale, false, query.sink), values, {}, means);
    // Weights that come from the logarithm of their total, as the gradients' do, all share its rounding.
    const double log_total = query.distribution(scale).log_total.value;
    for (Estimate& mean : means) mean.error += 2 * fp32_unit * std::abs(log_total * mean.value);
    // All the weights that count may be subnormal, and an exponential may give 0 for those.
    if (query.sink.empty() && in.op.real(CK_PACKED_RATE) == 0) return;
    for (Estimate& mean : means) mean.error += 0x1p-120 * static_cast<double>(query.factors.size());
  });
}

void packed_attention_backward(const Problem& in, Solution& out) {
  const double scale = attention_scale(in.op);
  const int64_t width = in.op.integer(CK_ATTENTION_HEAD_DIM);
  Sums d_q(out[CK_PACKED_BACKWARD_D_Q].size());
  Sums d_k(out[CK_PACKED_BACKWARD_D_K].size());
  Sums d_v(d_k.size());
  const Row sinks = in.args[CK_PACKED_BACKWARD_SINKS];
  for_each_query(in, sinks, in.args[CK_PACKED_BACKWARD_KEYS], [&](const Query& query) {
    const Row d_out = Row(in.args[CK_PACKED_BACKWARD_D_OUT]).subspan(query.at, width);
    const std::vector<Estimate> weights = query.distribution(scale).probabilities;
    const int64_t seen = std::ssize(query.factors);
    const auto dropped = [&](Estimate value, int64_t s) {
      return query.factors[s] == 1 ? value : value * Estimate{query.factors[s], fp32_unit * query.factors[s]};
    };
    std::vector<Estimate> d_weights(seen);
    Sum mean;
    for (int64_t s = 0; s < seen; ++s) {
      d_weights[s] = dropped(dot(d_out, query.seen_values.subspan(s * width, width)), s);
      mean.add(weights[s] * d_weights[s]);
      // The mean is also d_out times the op's output, which takes the two sums in the other order.
      mean.allow(weights[s].value * d_weights[s].error * sum_error(seen) / sum_error(width));
    }
    const Estimate d_mean = mean.total();
    if (in.op.operands[CK_PACKED_BACKWARD_D_SINKS] && !sinks.empty())
      out[CK_PACKED_BACKWARD_D_SINKS][query.at / width] = Estimate{} - weights.back() * d_mean;
    for (int64_t s = 0; s < seen; ++s) {
      const Estimate d_product = weights[s] * (d_weights[s] - d_mean) * Estimate{scale};
      const int64_t key = query.first_key + s * extent(in, 'u');
      add_row(d_q[query.at], d_product, query.keys.subspan(s * width, width));
      add_row(d_k[key], d_product, query.values);
      add_row(d_v[key], dropped(weights[s], s), d_out);
    }
  });
  finish(d_q, out[CK_PACKED_BACKWARD_D_Q]);
  finish(d_k, out[CK_PACKED_BACKWARD_D_K]);
  finish(d_v, out[CK_PACKED_BACKWARD_D_V]);
}

}  // namespace ck::conformance::references
