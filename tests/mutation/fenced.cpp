#include "fenced.hpp"

#include <algorithm>
#include <array>

#include "ops/abi_node.hpp"

namespace ck::test {
namespace {

using conformance::Edge;
using conformance::Guarded;

class FencedRun {
 public:
  FencedRun(const Plan& plan, Edge edge) : plan_(plan), edge_(edge) {}

  void place_residents(const WeightStore& weights) {
    for (const auto& [operand, layout, bytes] : plan_.residents) {
      Guarded& memory = place(operand.buffer, layout, bytes);
      if (operand.role != Role::weight) continue;
      std::copy_n(weights.find(operand, layout), bytes, memory.bytes().data());
      memory.make_read_only();
    }
  }

  void place_activations(const ByName<Tensor>& inputs) {
    for (const auto& [name, placement] : plan_.memory.buffers) {
      if (placement.arena != Arena::activations) continue;
      Guarded& memory = place(name, nullptr, placement.bytes);
      conformance::fill_with_nan(memory.bytes());
      if (!inputs.contains(name)) continue;
      std::ranges::copy(inputs.at(name).bytes, memory.bytes().begin());
      memory.make_read_only();
    }
  }

  void run(const PlannedNode& planned) const {
    const KernelPlan& asked = planned.kernel.plan;
    const ck_kernel& kernel = *planned.kernel.chosen->kernel;
    AbiNode node(planned.op);
    for (size_t arg = 0; arg < planned.op.operands.size(); ++arg) {
      if (const auto& operand = planned.op.operands[arg])
        node.set_data(arg, memory_.at({operand->buffer, asked.layouts[arg]}).bytes().data());
    }
    const Guarded own("the workspace", asked.workspace_bytes, MemoryPlan::alignment, edge_);
    const Guarded shared("the shared scratch", asked.shared_bytes, MemoryPlan::alignment, edge_);
    for (const Guarded* scratch : {&own, &shared}) std::ranges::fill(scratch->bytes(), std::byte{0xFF});

    const auto call = [&](void (*function)(const ck_call*), const loops::LoopNest& nest, int64_t round) {
      std::array<int64_t, loops::max_loops> begin{};
      std::array<int64_t, loops::max_loops> end{};
      const ck_call arguments{
          sizeof arguments,      node.get(),          begin.data(), end.data(), own.bytes().data(),
          shared.bytes().data(), asked.params.data(), round};
      for (int64_t task = 0; task < nest.task_count(); ++task) {
        nest.locate(task, begin.data(), end.data());
        function(&arguments);
      }
    };
    if (kernel.enter != nullptr) kernel.enter(node.get());
    for (int64_t round = 0; planned.stage_loops && round < asked.stage_rounds; ++round)
      call(kernel.stage, *planned.stage_loops, round);
    call(kernel.run, planned.loops, 0);
    if (kernel.leave != nullptr) kernel.leave();
    for (const Guarded* scratch : {&own, &shared}) scratch->check_margins();
  }

  ByName<std::vector<std::byte>> results() const {
    const BufferIndex buffers(plan_.graph);
    ByName<std::vector<std::byte>> results;
    for (const auto& [key, memory] : memory_) {
      memory.check_margins();
      if (const Role role = buffers.at(key.first).role; role == Role::output || is_updated(role))
        results[key.first].assign(memory.bytes().begin(), memory.bytes().end());
    }
    return results;
  }

 private:
  Guarded& place(const std::string& name, const ck_layout* layout, int64_t bytes) {
    const int64_t alignment = layout == nullptr ? 1 : MemoryPlan::alignment;
    return memory_.try_emplace({name, layout}, name, bytes, alignment, edge_).first->second;
  }

  const Plan& plan_;
  Edge edge_;
  std::map<std::pair<std::string, const ck_layout*>, Guarded> memory_;
};

}  // namespace

ByName<std::vector<std::byte>> run_fenced(const Plan& plan, const WeightStore& weights,
                                          const ByName<Tensor>& inputs, Edge edge) {
  FencedRun fenced(plan, edge);
  fenced.place_residents(weights);
  fenced.place_activations(inputs);
  for (const PlannedNode& planned : plan.nodes) fenced.run(planned);
  return fenced.results();
}

}  // namespace ck::test
