#include <cmath>

#include "kernels.hpp"
#include "sdk/attention.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

/// A node of either op: they begin with the same arguments.
class Cacheless : public CachelessAttention {
 public:
  Cacheless(const ck_node* node, int sinks_arg) : CachelessAttention(node, sinks_arg), node_(node) {}

  float* at(int arg, int64_t t, int64_t head) const { return row(node_->args[arg], t) + head * head_dim; }

  /// Row s is seen by the rows from itself up to before this one.
  int64_t end_of_seeing(int64_t s) const {
    int64_t end = s + 1;
    while (end < node_->loops[0] && !starts_sequence(end) && end - s != window) ++end;
    return end;
  }

  /// A query head's part of row t of one argument, times its KV head's part of row s of another.
  double dot(int wide, int64_t t, int narrow, int64_t s, int64_t head) const {
    return dot_of(at(wide, t, head), at(narrow, s, head / group), head_dim);
  }

  double score(int64_t t, int64_t s, int64_t head) const {
    return scale * dot(CK_PACKED_Q, t, CK_PACKED_K, s, head);
  }

  double log_total(int64_t t, int64_t head) const {
    return log_sum_exp(first_slot(t), t + 2,
                       [&](int64_t s) { return s > t ? sink(head) : score(t, s, head); });
  }

  double kept(int64_t t, int64_t s, int64_t head) const {
    return dropout.is_on() ? dropout.of_row(t).part(head).at(t - s) : 1;
  }

 private:
  const ck_node* node_;
};

const char* plan_forward(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  plan->workspace_bytes = Heads(node).head_dim * sizeof(double);
  return nullptr;
}

void run_forward(const ck_call* call) {
  const Cacheless op(call->node, CK_PACKED_SINKS);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head) {
      const double log_total = op.log_total(t, head);
      const RowSum out(call->workspace, op.head_dim);
      for (int64_t s = op.first_slot(t); s <= t; ++s) {
        out.add(std::exp(op.score(t, s, head) - log_total) * op.kept(t, s, head),
                op.at(CK_PACKED_V, s, head / op.group));
      }
      out.store(op.at(CK_PACKED_OUT, t, head));
    }
  }
}

/// What the gradients need to know of one query's softmax.
struct Softmax {
  double log_total;
  /// The weighted mean of the weights' gradients.
  double mean_gradient;
};

const char* plan_backward(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const Heads op(node);
  plan->stage_items = node->loops[0];
  plan->shared_bytes = node->loops[0] * op.heads * sizeof(Softmax);
  plan->workspace_bytes = 2 * op.head_dim * sizeof(double);
  return nullptr;
}

double weight_gradient(const Cacheless& op, int64_t t, int64_t s, int64_t head) {
  return op.kept(t, s, head) * op.dot(CK_PACKED_BACKWARD_D_OUT, t, CK_PACKED_BACKWARD_V, s, head);
}

void stage_backward(const ck_call* call) {
  const Cacheless op(call->node, CK_PACKED_BACKWARD_SINKS);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = 0; head < op.heads; ++head) {
      Softmax softmax{op.log_total(t, head), 0};
      for (int64_t s = op.first_slot(t); s <= t; ++s) {
        softmax.mean_gradient +=
            std::exp(op.score(t, s, head) - softmax.log_total) * weight_gradient(op, t, s, head);
      }
      static_cast<Softmax*>(call->shared)[t * op.heads + head] = softmax;
    }
  }
}

/// How the query of row t attends to row s.
struct Link {
  Link(const ck_call* call, const Cacheless& op, int64_t t, int64_t s, int64_t head) {
    const Softmax& softmax = static_cast<const Softmax*>(call->shared)[t * op.heads + head];
    weight = std::exp(op.score(t, s, head) - softmax.log_total);
    d_product = op.scale * weight * (weight_gradient(op, t, s, head) - softmax.mean_gradient);
  }

  double weight;
  double d_product;
};

void query_gradient(const ck_call* call, const Cacheless& op, int64_t t, int64_t head) {
  const RowSum d_q(call->workspace, op.head_dim);
  for (int64_t s = op.first_slot(t); s <= t; ++s) {
    d_q.add(Link(call, op, t, s, head).d_product, op.at(CK_PACKED_BACKWARD_K, s, head / op.group));
  }
  d_q.store(op.at(CK_PACKED_BACKWARD_D_Q, t, head));
  if (float* d_sinks = row(call->node->args[CK_PACKED_BACKWARD_D_SINKS], t)) {
    const Softmax& softmax = static_cast<const Softmax*>(call->shared)[t * op.heads + head];
    d_sinks[head] = static_cast<float>(-std::exp(op.sink(head) - softmax.log_total) * softmax.mean_gradient);
  }
}

void key_and_value_gradients(const ck_call* call, const Cacheless& op, int64_t s, int64_t kv_head) {
  const RowSum d_k(call->workspace, op.head_dim);
  const RowSum d_v(static_cast<double*>(call->workspace) + op.head_dim, op.head_dim);
  for (int64_t t = s, end = op.end_of_seeing(s); t < end; ++t) {
    for (int64_t head = kv_head * op.group; head < (kv_head + 1) * op.group; ++head) {
      const Link link(call, op, t, s, head);
      d_k.add(link.d_product, op.at(CK_PACKED_BACKWARD_Q, t, head));
      d_v.add(link.weight * op.kept(t, s, head), op.at(CK_PACKED_BACKWARD_D_OUT, t, head));
    }
  }
  d_k.store(op.at(CK_PACKED_BACKWARD_D_K, s, kv_head));
  d_v.store(op.at(CK_PACKED_BACKWARD_D_V, s, kv_head));
}

void run_backward(const ck_call* call) {
  const Cacheless op(call->node, CK_PACKED_BACKWARD_SINKS);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = 0; head < op.heads; ++head) query_gradient(call, op, t, head);
    for (int64_t head = 0; head < op.heads / op.group; ++head) key_and_value_gradients(call, op, t, head);
  }
}

}  // namespace

constinit const ck_kernel packed_attention =
    describe("packed_attention", takes_packed, {.attr_count = 5, .plan = plan_forward, .run = run_forward});
constinit const ck_kernel packed_attention_backward =
    describe("packed_attention_backward", takes_packed_backward,
             {.attr_count = 5, .plan = plan_backward, .stage = stage_backward, .run = run_backward});

}  // namespace ck::scalar
