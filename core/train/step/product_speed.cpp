#include "train/step/product_speed.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>

#include "runtime/runner.hpp"

namespace ck {
namespace {

// Larger products are no faster, and would make the measurement long.
constexpr int64_t max_timed_rows = 2048;
constexpr int64_t max_timed_tokens = 256;
constexpr auto measuring_time = std::chrono::milliseconds(250);

struct TimedMatrix {
  DType dtype = DType::fp32;
  Shape shape{1, 1};
  bool is_trained = false;

  auto operator<=>(const TimedMatrix&) const = default;
};

/// The kind that has the most elements in all.
TimedMatrix most_common_matrix(const Plan& plan) {
  std::set<std::string_view> trained;
  for (const Buffer& buffer : plan.graph.buffers) trained.insert(buffer.gradient_of);
  std::map<TimedMatrix, int64_t> elements{{TimedMatrix(), 0}};
  for (const Buffer& buffer : plan.graph.buffers) {
    if (buffer.role != Role::weight || buffer.layer == no_layer || buffer.shape.size() < 2) continue;
    const Shape shape = plan.graph.shape_of(buffer);
    const Shape timed{std::min(shape[shape.size() - 2], max_timed_rows), shape.back()};
    elements[{buffer.dtype, timed, trained.contains(buffer.name)}] += element_count(shape);
  }
  return std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

Graph one_product(const TimedMatrix& matrix) {
  Graph graph{.dimensions = {{names::tokens, 1}, {"rows", matrix.shape[0]}, {"columns", matrix.shape[1]}}};
  graph.buffers = {
      {.name = "x", .role = Role::input, .shape = {{names::tokens}, {"columns"}}},
      {.name = "w", .role = Role::weight, .dtype = matrix.dtype, .shape = {{"rows"}, {"columns"}}},
      {.name = "y", .role = Role::output, .shape = {{names::tokens}, {"rows"}}}};
  graph.nodes = {{.name = "y", .op = "linear", .bindings = {{"input", "x"}, {"weight", "w"}, {"out", "y"}}}};
  return graph;
}

}  // namespace

double flops_of(const Plan& plan) {
  double flops = 0;
  for (const PlannedNode& node : plan.nodes) flops += node.op.flops();
  return flops;
}

double measure_product_speed(const StepPlanner& planner, const Plan& backward) {
  const TimedMatrix matrix = most_common_matrix(backward);
  BackwardOptions options;
  if (!matrix.is_trained) options.trained.emplace();
  const int64_t tokens = std::min(backward.graph.dimensions.at(names::tokens), max_timed_tokens);
  const Plan plan = planner.plan(derive_backward(one_product(matrix), options, planner.ops()), tokens);

  std::deque<Pages> zeros;
  Runner runner{Workers(planner.threads())};
  const auto program = runner.add("product", plan, [&](const Operand& operand, const ck_layout* layout) {
    const int64_t bytes = stored_bytes(operand, layout);
    // Pages that were never written would all be one page in the cache.
    return static_cast<std::byte*>(
        std::memset(zeros.emplace_back(bytes, Pages::Size::huge).data(), 0, bytes));
  });
  using Timer = std::chrono::steady_clock;
  runner.run(*program);
  const Timer::time_point start = Timer::now();
  int runs = 0;
  for (; runs == 0 || Timer::now() - start < measuring_time; ++runs) runner.run(*program);
  return runs * flops_of(plan) / std::chrono::duration<double>(Timer::now() - start).count();
}

}  // namespace ck
