#include "train/parameter_store.hpp"

#include <algorithm>
#include <utility>

#include "host/resources.hpp"
#include "support/arithmetic.hpp"
#include "support/progress.hpp"
#include "train/optimizer_graph.hpp"

namespace ck {
namespace {

// Large enough to use a network well, and small enough that most of a sum overlaps the backward pass.
constexpr int64_t bucket_elements = 4 << 20;

struct Gradient {
  const Buffer* buffer;
  size_t end_step;
};

std::vector<Gradient> in_order_of_completion(const Plan& plan) {
  ByName<size_t> end_steps;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    plan.steps[i].op.for_each(Direction::state, [&](const Operand& sum) { end_steps[sum.buffer] = i + 1; });
  }
  std::vector<Gradient> gradients;
  for (const Buffer& buffer : plan.graph.buffers) {
    if (!buffer.gradient_of.empty()) gradients.push_back({&buffer, end_steps.at(buffer.name)});
  }
  std::ranges::stable_sort(gradients, {}, &Gradient::end_step);
  return gradients;
}

void check_that_it_fits(const Plan& plan) {
  const int64_t gradients = plan.memory.total(Arena::grads);
  int64_t weights = plan.memory.total(Arena::weights);
  const BufferIndex buffers(plan.graph);
  for (const Buffer& buffer : plan.graph.buffers) {
    if (!buffer.gradient_of.empty() && buffers.at(buffer.gradient_of).dtype != DType::fp32)
      weights += plan.memory.buffers.at(buffer.name).bytes;
  }
  const int64_t activations = plan.memory.total(Arena::activations) + plan.shared_bytes;
  const int64_t needed = weights + 3 * gradients + activations;
  if (needed <= memory_limit()) return;
  fail(
      "training needs {} ({} of weights, {} of gradients and moments, {} of activations), but there is {} of "
      "memory; LoRA, recomputation and a smaller batch each need less",
      format_bytes(needed), format_bytes(weights), format_bytes(3 * gradients), format_bytes(activations),
      format_bytes(memory_limit()));
}

std::byte* bytes_of(std::span<float> values) { return std::as_writable_bytes(values).data(); }

}  // namespace

ParameterStore::ParameterStore(const Plan& backward, const WeightSource& source) {
  check_that_it_fits(backward);
  place_parameters(backward, backward.memory.total(Arena::grads) / int64_t{sizeof(float)});
  load(backward, source);
  round_values();
}

void ParameterStore::place_parameters(const Plan& backward, int64_t elements) {
  // The odd gap keeps an element's four arrays out of one set of the cache.
  const int64_t stride = round_up(elements, 1024) + 272;
  trained_ = Pages(4 * stride * int64_t{sizeof(float)}, Pages::Size::huge);
  auto* const start = reinterpret_cast<float*>(trained_.data());
  gradients_ = {start, start + elements};

  const BufferIndex buffers(backward.graph);
  int64_t offset = 0;
  int64_t bucket_start = 0;
  for (const auto& [gradient, end_step] : in_order_of_completion(backward)) {
    const Buffer& weight = buffers.at(gradient->gradient_of);
    const Shape shape = backward.graph.shape_of(weight);
    const int64_t count = element_count(shape);
    const auto array = [&](int index, const char* suffix) {
      const std::span<float> values(start + index * stride + offset, count);
      addresses_[weight.name + suffix] = bytes_of(values);
      return values;
    };
    const Parameter& parameter = parameters_.emplace_back(
        Parameter{weight, shape, array(1, suffixes::values), array(0, suffixes::gradient),
                  array(2, suffixes::mean), array(3, suffixes::variance)});
    addresses_[gradient->name] = bytes_of(parameter.gradient);
    if (weight.dtype == DType::fp32) addresses_[weight.name] = bytes_of(parameter.values);

    offset += round_up(count, MemoryPlan::alignment / int64_t{sizeof(float)});
    if (offset - bucket_start < bucket_elements && offset < elements) continue;
    buckets_.push_back({end_step, {start + std::exchange(bucket_start, offset), start + offset}});
  }
}

void ParameterStore::load(const Plan& backward, const WeightSource& source) {
  const BufferIndex buffers(backward.graph);
  working_copies_ = Pages(backward.memory.total(Arena::weights), Pages::Size::huge);
  Progress progress("Loading weights", backward.memory.total(Arena::weights), Progress::Unit::bytes);
  for (const Resident& resident : backward.residents) {
    if (resident.operand.role != Role::weight) continue;
    Buffer weight = buffers.at(resident.operand.buffer);
    const int64_t offset = backward.memory.buffers.at(weight.name).offset;
    std::byte* target = addresses_.emplace(weight.name, working_copies_.data() + offset).first->second;
    if (const auto master = addresses_.find(weight.name + suffixes::values); master != addresses_.end()) {
      addresses_[weight.name + suffixes::rounded] = std::exchange(target, master->second);
      weight.dtype = DType::fp32;
    }
    const Shape& shape = resident.operand.shape;
    source.check(weight, shape);
    const RowReader read = source.open(weight, shape);
    const int64_t row_bytes = byte_size(weight.dtype, element_count(shape) / shape[0]);
    const int64_t rows = ceil_div(1 << 20, row_bytes);
    for (int64_t row = 0; row < shape[0]; row += rows)
      read(row, std::min(rows, shape[0] - row), target + row * row_bytes);
    progress.update(offset + resident.bytes);
  }
}

void ParameterStore::round_values() const {
  for (const Parameter& parameter : parameters_) {
    if (parameter.weight.dtype == DType::fp32) continue;
    convert(DType::fp32, parameter.values.data(), parameter.weight.dtype, find(parameter.weight.name),
            std::ssize(parameter.values));
  }
}

}  // namespace ck
