#include "dispatch.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <map>
#include <unordered_map>

#include "host/resources.hpp"
#include "loops/loop_nest.hpp"
#include "ops/abi_node.hpp"
#include "plan/kernel_choice.hpp"
#include "plan/tensor_loops.hpp"
#include "runtime/pages.hpp"
#include "runtime/workers.hpp"
#include "support/arithmetic.hpp"

namespace ck::compat {
namespace {

constexpr size_t max_plans = 256;
constexpr int64_t scratch_alignment = 64;
constexpr double min_cost_to_share = 500'000;
constexpr int64_t tasks_per_thread = 4;

struct Machine {
  OpRegistry ops;
  KernelTable kernels;
  int threads = default_thread_count();
};

BackendSet requested_backends() {
  const char* name = std::getenv("CKERNEL_COMPAT_BACKEND");
  return select_backends(name == nullptr || *name == '\0' ? "auto" : name);
}

// Never destroyed: other threads may still be in a kernel as the process ends.
const Machine& machine() {
  static const Machine* const loaded = new Machine{.kernels = KernelTable(requested_backends())};
  return *loaded;
}

struct Request {
  std::string_view op;
  std::span<const Array> args;
  std::span<const Attribute> attrs;
  int threads;

  /// All but the addresses.
  void write_key(std::string& key) const {
    const auto add = [&](auto number) { key.append(reinterpret_cast<const char*>(&number), sizeof number); };
    key = op;
    add(threads);
    for (const Array& arg : args) {
      add(arg.data == nullptr ? 0 : arg.rows);
      add(arg.columns);
      add(arg.dtype);
    }
    for (const auto& [name, value] : attrs) {
      key += name;
      if (const double* number = std::get_if<double>(&value)) add(*number);
      if (const auto* text = std::get_if<std::string_view>(&value)) key += *text;
    }
  }
};

Value value_of(const Attribute& attr, const OpSpec& spec) {
  if (const double* number = std::get_if<double>(&attr.value)) return *number;
  const auto text = std::get<std::string_view>(attr.value);
  if (std::ranges::find(spec.attrs, attr.name, &AttrSpec::name)->type != AttrType::list)
    return std::string(text);
  return std::vector<double>(text.begin(), text.end());
}

OpInstance instance_of(const Request& request) {
  const OpSpec& spec = machine().ops.at(request.op);
  std::vector<std::optional<Operand>> operands(request.args.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const Array& array = request.args[i];
    if (array.data == nullptr) continue;
    const Role role = spec.args[i].direction == Direction::state ? Role::grad : Role::activation;
    operands[i] = {spec.args[i].name, role, array.dtype,
                   array.columns == 0 ? Shape{array.rows} : Shape{array.rows, array.columns}};
  }
  ByName<Value> attrs;
  for (const Attribute& attr : request.attrs) attrs.emplace(attr.name, value_of(attr, spec));
  OpInstance op = instantiate(spec, std::move(operands), attrs);
  plan_tensor_loops(op, {.thread_target = request.threads});
  return op;
}

KernelChoice choose_kernel(const OpInstance& op) {
  KernelChoice choice = machine().kernels.choose(op, {});
  if (!choice.chosen) fail("no backend runs the op '{}'", op.spec->name);
  return choice;
}

/// One op with its shapes and its kernel, ready for any addresses.
struct Planned {
  explicit Planned(const Request& request)
      : op(instance_of(request)),
        choice(choose_kernel(op)),
        threads(op.flops() + op.bytes() < min_cost_to_share ? 1 : request.threads),
        loops(op.loop_extents(), choice.plan.tiles, choice.plan.max_blocks, task_target()),
        node(op) {
    const Shape items{choice.plan.stage_items};
    if (items[0] > 0) stage_loops.emplace(items, Shape{1}, items, task_target());
  }

  int64_t task_target() const { return threads == 1 ? 1 : threads * tasks_per_thread; }
  int64_t shared_bytes() const { return round_up(choice.plan.shared_bytes, scratch_alignment); }
  int64_t workspace_bytes() const { return round_up(choice.plan.workspace_bytes, scratch_alignment); }

  OpInstance op;
  KernelChoice choice;
  int threads;
  loops::LoopNest loops;
  std::optional<loops::LoopNest> stage_loops;
  AbiNode node;
};

/// Memory that only grows, and does not keep its content when it does.
class Room {
 public:
  std::byte* at_least(int64_t bytes) {
    if (bytes > bytes_) {
      pages_ = Pages(bytes, Pages::Size::huge);
      bytes_ = bytes;
    }
    return pages_.data();
  }

 private:
  Pages pages_;
  int64_t bytes_ = 0;
};

/// What one calling thread keeps between its calls.
class Caller {
 public:
  void run(const Request& request) {
    Planned& planned = plan_for(request);
    for (size_t i = 0; i < request.args.size(); ++i)
      planned.node.set_data(i, const_cast<void*>(request.args[i].data));
    std::byte* scratch =
        scratch_.at_least(planned.shared_bytes() + planned.threads * planned.workspace_bytes());
    const ck_kernel& kernel = *planned.choice.chosen->kernel;
    for (int64_t round = 0; planned.stage_loops && round < planned.choice.plan.stage_rounds; ++round) {
      run_phase(planned, kernel.stage, *planned.stage_loops, round, scratch);
    }
    run_phase(planned, kernel.run, planned.loops, 0, scratch);
  }

 private:
  Planned& plan_for(const Request& request) {
    request.write_key(key_);
    if (const auto found = plans_.find(key_); found != plans_.end()) return found->second;
    if (plans_.size() == max_plans) plans_.clear();
    return plans_.try_emplace(key_, request).first->second;
  }

  void run_phase(const Planned& planned, void (*function)(const ck_call*), const loops::LoopNest& nest,
                 int64_t round, std::byte* scratch) {
    const ck_kernel& kernel = *planned.choice.chosen->kernel;
    std::atomic<int64_t> next_task = 0;
    const auto work = [&](int worker) {
      std::array<int64_t, loops::max_loops> begin{};
      std::array<int64_t, loops::max_loops> end{};
      std::byte* workspace = scratch + planned.shared_bytes() + worker * planned.workspace_bytes();
      const ck_call call{sizeof call,
                         planned.node.get(),
                         begin.data(),
                         end.data(),
                         workspace,
                         scratch,
                         planned.choice.plan.params.data(),
                         round};
      if (kernel.enter != nullptr) kernel.enter(call.node);
      for (int64_t task = next_task++; task < nest.task_count(); task = next_task++) {
        nest.locate(task, begin.data(), end.data());
        function(&call);
      }
      if (kernel.leave != nullptr) kernel.leave();
    };
    if (planned.threads == 1) return work(0);
    workers_.try_emplace(planned.threads, planned.threads).first->second.run(std::cref(work));
  }

  std::string key_;
  std::unordered_map<std::string, Planned> plans_;
  std::map<int, Workers> workers_;
  Room scratch_;
};

}  // namespace

void run_op(std::string_view op, std::initializer_list<Array> args, std::initializer_list<Attribute> attrs,
            int threads) {
  thread_local Caller caller;
  const int most = machine().threads;
  caller.run({op, args, attrs, threads < 1 ? most : std::min(threads, most)});
}

float* thread_room(int64_t count) {
  thread_local Room room;
  return reinterpret_cast<float*>(room.at_least(checked_multiply(count, sizeof(float))));
}

}  // namespace ck::compat
