// Kernels for "shared_attention" and "paged_shared_attention", from one for the ops that store.
#pragma once

#include <array>
#include <utility>

#include "sdk/attention.hpp"

namespace ck::sdk {

/// Such a node with the arguments of the op that stores, but for k, v and the sinks.
class AsStoringNode {
 public:
  /// From `positions` on, the arguments are in the same order, this much further on.
  static constexpr int shift = int{CK_ATTENTION_POSITIONS} - int{CK_SHARED_POSITIONS};

  explicit AsStoringNode(const ck_node* shared)
      : node_{sizeof node_, args_.data(), shared->attrs, shared->loops} {
    const bool is_paged = shared->args[CK_SHARED_K_CACHE]->rank == 4;
    args_[CK_ATTENTION_Q] = shared->args[CK_SHARED_Q];
    for (int arg = CK_SHARED_POSITIONS; arg <= (is_paged ? CK_SHARED_PAGE_TABLE : CK_SHARED_V_CACHE); ++arg)
      args_[arg + shift] = shared->args[arg];
    keep_last_rows(CK_ATTENTION_POSITIONS, positions_);
    if (is_paged) keep_last_rows(CK_PAGED_SEQUENCES, sequences_);
  }
  AsStoringNode(const AsStoringNode&) = delete;
  AsStoringNode& operator=(const AsStoringNode&) = delete;

  const ck_node* get() const { return &node_; }

 private:
  void keep_last_rows(int arg, ck_tensor& last) {
    last = *args_[arg];
    if (last.data != nullptr) last.data = static_cast<int32_t*>(last.data) + (last.shape[0] - node_.loops[0]);
    last.shape = node_.loops;
    args_[arg] = &last;
  }

  std::array<const ck_tensor*, CK_PAGED_SINKS + 1> args_{};
  ck_tensor positions_{};
  ck_tensor sequences_{};
  ck_node node_;
};

template <const ck_kernel& Storing>
const char* plan_reading(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  std::array<const ck_layout*, CK_PAGED_SINKS + 1> layouts{};
  const ck_layout** const own = std::exchange(plan->layouts, layouts.data());
  const char* refusal = Storing.plan(host, AsStoringNode(node).get(), plan);
  for (const int cache : {CK_SHARED_K_CACHE, CK_SHARED_V_CACHE})
    own[cache] = layouts[cache + AsStoringNode::shift];
  plan->layouts = own;
  return refusal;
}

template <auto Function>
void call_reading(const ck_call* call) {
  const AsStoringNode node(call->node);
  ck_call changed = *call;
  changed.node = node.get();
  Function(&changed);
}

/// `Storing` must store nothing where stores_rows() is false.
template <const ck_kernel& Storing>
constexpr ck_kernel only_reading(const char* name = nullptr) {
  ck_kernel kernel = Storing;
  kernel.name = name;
  kernel.plan = plan_reading<Storing>;
  kernel.stage = call_reading<Storing.stage>;
  kernel.run = call_reading<Storing.run>;
  return kernel;
}

template <ck_dtype_set Caches>
inline constexpr auto takes_shared = takes<fp32, int32, fp32, Caches, Caches>;
template <ck_dtype_set Caches>
inline constexpr auto takes_paged_shared = takes<fp32, int32, fp32, Caches, Caches, int32, int32>;

}  // namespace ck::sdk
