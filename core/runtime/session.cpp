#include "runtime/session.hpp"

#include <algorithm>
#include <numeric>

#include "host/resources.hpp"

namespace ck {
namespace {

bool is_result(const Buffer& buffer) { return buffer.role == Role::output || !buffer.gradient_of.empty(); }

std::optional<int64_t> tokens_in(const ByName<Tensor>& inputs, const Graph& graph) {
  for (const Buffer& buffer : graph.buffers) {
    const auto given = inputs.find(buffer.name);
    if (given == inputs.end() || given->second.shape.size() != buffer.shape.size()) continue;
    const auto axis = std::ranges::find(buffer.shape, Axis{names::tokens});
    if (axis == buffer.shape.end()) continue;
    const int64_t tokens = given->second.shape[axis - buffer.shape.begin()];
    if (tokens == 0) fail("input '{}' is empty", buffer.name);
    return tokens;
  }
  return std::nullopt;
}

void fill_input(const Program& program, const Buffer& buffer, const ByName<Tensor>& inputs) {
  const std::span<std::byte> memory = program.buffer(buffer.name);
  const auto given = inputs.find(buffer.name);
  if (given == inputs.end()) {
    if (buffer.name != names::positions || buffer.dtype != DType::int32) fail("it is missing");
    const std::span<int32_t> positions = as_span<int32_t>(memory);
    return std::iota(positions.begin(), positions.end(), 0);
  }
  const Tensor& tensor = given->second;
  const Shape shape = program.plan().graph.shape_of(buffer);
  if (tensor.shape.size() != shape.size())
    fail("it has {} axes, but the graph gives it {}", tensor.shape.size(), shape.size());
  if (tensor.shape != shape)
    fail("its shape is {}, but the graph has {}", describe(tensor.shape), describe(shape));
  convert(tensor.dtype, tensor.bytes.data(), buffer.dtype, memory.data(), element_count(shape));
}

}  // namespace

Session::Session(Engine& engine, int threads, ByName<int64_t> dimensions)
    : engine_(engine), workers_(threads), dimensions_(std::move(dimensions)) {}

Plan Session::plan(Lowering lowering) const {
  lowering.dimensions.insert(dimensions_.begin(), dimensions_.end());
  return engine_.plan({std::move(lowering), workers_.count(), state_layouts_});
}

std::unique_ptr<Program> Session::compile(Lowering lowering) {
  Plan planned = plan(std::move(lowering));
  const bool has_context = graph().dimensions.contains(names::context);
  check_that_it_fits("the model",
                     {{"weights", engine_.weights().missing_bytes(planned)},
                      {has_context ? "KV cache" : "state", missing_state_bytes(planned)},
                      {"activations", planned.working_bytes(threads())}},
                     has_context ? "a shorter context or a narrower dtype needs less" : "");
  engine_.weights().load(planned, workers_);
  allocate_state(planned);
  const auto find_resident = [this](const Operand& operand, const ck_layout* layout) {
    return operand.role == Role::weight ? engine_.weights().find(operand, layout)
                                        : state_.at(operand.buffer).data();
  };
  return std::make_unique<Program>(std::move(planned), find_resident, workers_);
}

int64_t Session::missing_state_bytes(const Plan& plan) const {
  int64_t total = 0;
  for (const auto& [operand, layout, bytes] : plan.residents)
    total += is_updated(operand.role) && !state_.contains(operand.buffer) ? bytes : 0;
  return total;
}

void Session::allocate_state(const Plan& plan) {
  for (const Resident& resident : plan.residents) {
    if (!is_updated(resident.operand.role)) continue;
    state_.try_emplace(resident.operand.buffer, resident.bytes, Pages::Size::small);
    state_layouts_.emplace(resident.operand.buffer, resident.layout);
  }
}

void Session::run(Program& program) {
  program.run();
  if (profile_ != nullptr) profile_->record(program);
}

Lowering Session::lowering_for(const ByName<Tensor>& inputs) const {
  Lowering lowering{graph().mode.value_or(Mode::prefill)};
  if (const auto tokens = tokens_in(inputs, graph())) {
    lowering.dimensions = {{names::tokens, *tokens}, {names::output_tokens, *tokens}};
  }
  return lowering;
}

Program& Session::program_for(const ByName<Tensor>& inputs) {
  Lowering lowering = lowering_for(inputs);
  if (evaluated_ && lowering.dimensions == evaluated_dimensions_) return *evaluated_;
  evaluated_.reset();  // Never hold the activations of two steps at once.
  evaluated_dimensions_ = lowering.dimensions;
  std::unique_ptr<Program> program = compile(std::move(lowering));
  const Plan& plan = program->plan();
  int64_t results = 0;
  for (const Buffer& buffer : plan.graph.buffers)
    results += is_result(buffer) ? plan.memory.buffers.at(buffer.name).bytes : 0;
  check_that_it_fits("a copy of the results", {{"tensors", results}});
  evaluated_ = std::move(program);
  return *evaluated_;
}

ByName<Tensor> Session::evaluate(const ByName<Tensor>& inputs) {
  const BufferIndex buffers(graph());
  for (const auto& [name, tensor] : inputs) {
    const Buffer* buffer = buffers.find(name);
    if (buffer == nullptr || buffer->role != Role::input) fail("the graph has no input '{}'", name);
  }
  Program& program = program_for(inputs);
  const Graph& lowered = program.plan().graph;
  for (const Buffer& buffer : lowered.buffers) {
    if (buffer.role != Role::input) continue;
    about("input '" + buffer.name + "'", [&] { fill_input(program, buffer, inputs); });
  }
  run(program);

  ByName<Tensor> outputs;
  for (const Buffer& buffer : lowered.buffers) {
    if (!is_result(buffer)) continue;
    const Shape shape = lowered.shape_of(buffer);
    const std::byte* data =
        buffer.role == Role::grad ? state_.at(buffer.name).data() : program.buffer(buffer.name).data();
    outputs[buffer.name] = {
        buffer.dtype, shape, {data, data + byte_size(buffer.dtype, element_count(shape))}};
  }
  return outputs;
}

}  // namespace ck
