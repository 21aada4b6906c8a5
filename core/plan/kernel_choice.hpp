#pragma once

#include <array>
#include <compare>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/discovery.hpp"
#include "ops/instance.hpp"

namespace ck {

/// A kernel's answer for one node: ck_kernel_plan, with memory of its own.
struct KernelPlan {
  std::vector<int64_t> tiles;
  std::vector<int64_t> max_blocks;
  std::vector<const ck_layout*> layouts;
  int64_t workspace_bytes = 0;
  int64_t shared_bytes = 0;
  int64_t stage_items = 0;
  std::array<int64_t, CK_PARAM_COUNT> params{};
  int64_t stage_rounds = 1;
};

/// Either the kernel's plan, or why it does not take the node.
struct Offer {
  std::optional<KernelPlan> plan;
  std::string refusal;
  /// The kernel took the node, but its plan breaks the ABI's rules.
  bool malformed = false;
};

/// `offered` is for a kernel that shares layouts: one for each argument, or none if all are row-major.
Offer ask_kernel(const ck_kernel& kernel, const OpInstance& op, const ck_host& host,
                 std::span<const ck_layout* const> offered = {});

inline bool shares_layouts(const ck_kernel& kernel) { return (kernel.flags & CK_KERNEL_SHARES_LAYOUTS) != 0; }
inline const char* layout_name(const ck_layout* layout) {
  return layout == nullptr ? "row-major" : layout->name;
}

/// The size of an operand in `layout`, or row-major for null.
int64_t stored_bytes(const Operand& operand, const ck_layout* layout);

struct Candidate {
  struct Rank {
    bool preferred = false;
    int64_t priority = 0;
    auto operator<=>(const Rank&) const = default;
  };

  const Backend* backend = nullptr;
  const ck_kernel* kernel = nullptr;
  Rank rank;

  /// Such as "avx2.linear".
  std::string name() const { return backend->name + "." + kernel->name; }
};

struct KernelChoice {
  /// Empty if every kernel declined.
  std::optional<Candidate> chosen;
  KernelPlan plan;
  /// The better-ranked kernels, each as "name: why it declined".
  std::vector<std::string> declined;
  /// The names of those that were not asked.
  std::vector<std::string> outranked;
};

/// Whether one of KernelChoice::declined is from a kernel of this backend.
bool is_refusal_of(const Backend& backend, std::string_view refusal);

/// The layout that each state buffer already has. Every kernel that touches one must agree with it.
using StateLayouts = ByName<const ck_layout*>;

/// The kernels of a set of backends, best first for each op.
class KernelTable {
 public:
  explicit KernelTable(BackendSet backends);

  KernelChoice choose(const OpInstance& op, const StateLayouts& state) const;
  const BackendSet& backends() const { return backends_; }

 private:
  /// Asks the first candidate. The rest are those that rank below it.
  Offer ask_first(std::span<const Candidate> candidates, const OpInstance& op,
                  const StateLayouts& state) const;

  BackendSet backends_;
  ByName<std::vector<Candidate>> by_op_;
};

}  // namespace ck
