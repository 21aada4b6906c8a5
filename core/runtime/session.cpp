#include "runtime/session.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "host/resources.hpp"
#include "ir/encoder_names.hpp"
#include "runtime/text_model.hpp"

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

/// The greatest of the positions, plus one.
int32_t length_reached(const Program& program) {
  const auto positions = as_span<const int32_t>(program.buffer(names::positions));
  return std::min(std::ranges::max(positions), INT32_MAX - 1) + 1;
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

std::string key_of(const Lowering& lowering) {
  std::string key = fmt::format("{} {}", name_of(lowering.mode), lowering.outputs);
  for (const auto& [name, value] : lowering.dimensions) key += fmt::format(" {}={}", name, value);
  return key;
}

// Beside the steps in use, that of a prompt's full chunk is then there for the next prompt.
constexpr size_t spare_steps = 1;

}  // namespace

Session::Session(Engine& engine, int threads, ByName<int64_t> dimensions)
    : engine_(engine), dimensions_(std::move(dimensions)), runner_(Workers(threads), spare_steps) {}

void Session::use_form(Graph form, int64_t snapshot_bytes) {
  form_ = std::move(form);
  snapshot_bytes_ = snapshot_bytes;
}

Plan Session::plan(Lowering lowering) const {
  lowering.dimensions.insert(dimensions_.begin(), dimensions_.end());
  PlanOptions options = runner_.plan_options(std::move(lowering));
  return form_ ? engine_.planner().plan_form(*form_, graph(), std::move(options))
               : engine_.plan(std::move(options));
}

std::shared_ptr<Program> Session::compile(const Lowering& lowering) {
  std::string key = key_of(lowering);
  if (std::shared_ptr<Program> kept = runner_.find(key)) return kept;
  Plan planned = plan(lowering);
  DisuseWarning& disuse = engine_.planner().disuse();
  lowering.outputs ? disuse.add_whole_step(planned) : disuse.add(planned);
  WeightStore& weights = engine_.weights();
  const bool has_context = graph().dimensions.contains(names::context);
  const int64_t state_bytes = runner_.missing_state_bytes(planned);
  const int64_t snapshot_bytes = std::min(snapshot_bytes_, state_bytes);
  check_that_it_fits("the model",
                     {{"weights", weights.missing_bytes(planned)},
                      {has_context ? "KV cache" : "state", state_bytes - snapshot_bytes},
                      {"snapshots", snapshot_bytes},
                      {"activations", runner_.missing_arena_bytes(planned)}},
                     has_context ? "a shorter context or a narrower dtype needs less" : "");
  weights.load(planned, runner_.workers());
  return runner_.add(std::move(key), std::move(planned),
                     [&](const Operand& operand, const ck_layout* layout) {
                       return operand.role == Role::weight ? weights.find(operand, layout) : nullptr;
                     });
}

bool Session::run(Program& program) {
  runner_.run(program);
  return !runner_.state_is_too_narrow();
}

void Session::widen_state() {
  form_ = with_kv_dtype(form_ ? *form_ : graph(), DType::fp32, engine_.planner().ops());
  is_widened_ = true;
  runner_.clear();
  notify("the model's keys or values are beyond fp16's range, so its KV cache is now fp32");
}

Lowering Session::lowering_for(const ByName<Tensor>& inputs) const {
  Lowering lowering{graph().mode.value_or(Mode::prefill)};
  if (const auto tokens = tokens_in(inputs, graph())) {
    lowering.dimensions = {{names::tokens, *tokens}, {names::output_tokens, *tokens}};
  }
  if (const auto spans = inputs.find(names::spans); spans != inputs.end() && is_encoder(graph())) {
    if (element_count(spans->second.shape) == 0) fail("input '{}' is empty", names::spans);
    if (!spans->second.shape.empty()) lowering.dimensions[names::texts] = spans->second.shape.front();
  }
  return lowering;
}

std::shared_ptr<Program> Session::run_on(const ByName<Tensor>& inputs) {
  std::shared_ptr<Program> program = compile(lowering_for(inputs));
  const Plan& planned = program->plan();
  int64_t results = 0;
  std::span<int32_t> lengths;
  for (const Buffer& buffer : planned.graph.buffers) {
    results += is_result(buffer) ? planned.memory.buffers.at(buffer.name).bytes : 0;
    if (buffer.role != Role::input) continue;
    if (buffer.name == lengths_input && buffer.dtype == DType::int32 && !inputs.contains(lengths_input) &&
        program->place_of(names::positions).bytes != 0) {
      lengths = as_span<int32_t>(program->buffer(lengths_input));
      continue;
    }
    about("input '" + buffer.name + "'", [&] { fill_input(*program, buffer, inputs); });
  }
  if (!lengths.empty()) std::ranges::fill(lengths, length_reached(*program));
  if (results > results_that_fit_) check_that_it_fits("a copy of the results", {{"tensors", results}});
  results_that_fit_ = results;
  runner_.run(*program);
  return program;
}

// After a failure, such as a lack of memory, the next call goes on with the rest.
void Session::repeat_steps() {
  for (; !to_repeat_.empty(); to_repeat_.pop_front()) run_on(to_repeat_.front());
}

ByName<Tensor> Session::evaluate(const ByName<Tensor>& inputs) {
  const BufferIndex buffers(graph());
  for (const auto& [name, tensor] : inputs) {
    const Buffer* buffer = buffers.find(name);
    if (buffer == nullptr || buffer->role != Role::input) fail("the graph has no input '{}'", name);
  }
  repeat_steps();
  std::shared_ptr<Program> program = run_on(inputs);
  if (!is_widened_ && runner_.has_narrow_state()) {
    evaluated_.make_way_for(*program);
    if (runner_.state_is_too_narrow()) {
      to_repeat_ = evaluated_.take();
      program.reset();
      widen_state();
      repeat_steps();
      program = run_on(inputs);
    } else {
      evaluated_.add(inputs);
    }
  }

  const Graph& lowered = program->plan().graph;
  ByName<Tensor> outputs;
  for (const Buffer& buffer : lowered.buffers) {
    if (!is_result(buffer)) continue;
    const Shape shape = lowered.shape_of(buffer);
    const std::byte* data =
        buffer.role == Role::grad ? runner_.state(buffer.name).data() : program->buffer(buffer.name).data();
    outputs[buffer.name] = {
        buffer.dtype, shape, {data, data + byte_size(buffer.dtype, element_count(shape))}};
  }
  return outputs;
}

}  // namespace ck
