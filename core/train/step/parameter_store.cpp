#include "train/step/parameter_store.hpp"

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "host/resources.hpp"
#include "runtime/workers.hpp"
#include "support/arithmetic.hpp"
#include "support/progress.hpp"
#include "train/step/optimizer_graph.hpp"

namespace ck {
namespace {

// Large enough to use a network well, and small enough that most of a sum overlaps the backward pass.
constexpr int64_t bucket_elements = 4 << 20;

struct Gradient {
  const Buffer* buffer;
  size_t end_node;
};

std::vector<Gradient> in_order_of_completion(const Plan& plan) {
  ByName<size_t> end_nodes;
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    plan.nodes[i].op.for_each(Direction::state, [&](const Operand& sum) { end_nodes[sum.buffer] = i + 1; });
  }
  std::vector<Gradient> gradients;
  for (const Buffer& buffer : plan.graph.buffers) {
    if (!buffer.gradient_of.empty()) gradients.push_back({&buffer, end_nodes.at(buffer.name)});
  }
  std::ranges::stable_sort(gradients, {}, &Gradient::end_node);
  return gradients;
}

// The store finds all its arrays by name.
void check_names(const Graph& graph) {
  for (const Buffer& buffer : graph.buffers) {
    const auto ends_with = [&](const char* suffix) { return buffer.name.ends_with(suffix); };
    if (buffer.role == Role::weight && std::ranges::any_of(suffixes::all, ends_with))
      fail("weight '{}': training keeps names that end like this for itself", buffer.name);
  }
}

/// An fp32 weight that is trained is its own master.
std::vector<const Resident*> working_copies_of(const Plan& plan) {
  std::set<std::string_view> trained;
  for (const Buffer& buffer : plan.graph.buffers) trained.insert(buffer.gradient_of);
  std::vector<const Resident*> copies;
  for (const Resident& resident : plan.residents) {
    const Operand& operand = resident.operand;
    if (operand.role == Role::weight && (operand.dtype != DType::fp32 || !trained.contains(operand.buffer)))
      copies.push_back(&resident);
  }
  return copies;
}

std::byte* bytes_of(std::span<float> values) { return std::as_writable_bytes(values).data(); }

// On all threads, as the rows may have to be quantised.
void read_whole_weight(const RowReader& read, const Shape& shape, DType dtype, std::byte* target,
                       const Workers& workers) {
  const int64_t row_bytes = byte_size(dtype, element_count(shape) / shape[0]);
  const int64_t rows = ceil_div(128 << 10, row_bytes);
  std::atomic<int64_t> next_row = 0;
  const auto work = [&](int /*worker*/) {
    for (int64_t row = 0; (row = next_row.fetch_add(rows)) < shape[0];)
      read(row, std::min(rows, shape[0] - row), target + row * row_bytes);
  };
  shape[0] <= rows ? work(0) : workers.run(work);
}

}  // namespace

int64_t ParameterStore::bytes_needed(const Plan& backward, int threads) {
  int64_t bytes = 4 * backward.memory.total(Arena::grads) + backward.working_bytes(threads);
  for (const Resident* copy : working_copies_of(backward))
    bytes += round_up(copy->bytes, MemoryPlan::alignment);
  return bytes;
}

ParameterStore::ParameterStore(const Plan& backward, const WeightSource& source, int threads) {
  check_names(backward.graph);
  ByName<int64_t> offsets;
  int64_t copies = 0;
  for (const Resident* copy : working_copies_of(backward))
    offsets[copy->operand.buffer] =
        std::exchange(copies, copies + round_up(copy->bytes, MemoryPlan::alignment));
  const int64_t gradients = backward.memory.total(Arena::grads);
  check_that_it_fits("training",
                     {{"weights", copies + gradients},
                      {"gradients and moments", 3 * gradients},
                      {"activations", backward.working_bytes(threads)}},
                     "LoRA, recomputation and a smaller batch each need less");

  working_copies_ = Pages(copies, Pages::Size::huge);
  for (const auto& [name, offset] : offsets) addresses_[name] = working_copies_.data() + offset;
  place_parameters(backward, gradients / int64_t{sizeof(float)});
  load(backward, source, threads);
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
  for (const auto& [gradient, end_node] : in_order_of_completion(backward)) {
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
    buckets_.emplace_back(start + std::exchange(bucket_start, offset), start + offset);
  }
}

void ParameterStore::load(const Plan& backward, const WeightSource& source, int threads) {
  const Workers workers(threads);
  const BufferIndex buffers(backward.graph);
  Progress progress("Loading weights", backward.memory.total(Arena::weights), Progress::Unit::bytes);
  for (const Resident& resident : backward.residents) {
    if (resident.operand.role != Role::weight) continue;
    Buffer weight = buffers.at(resident.operand.buffer);
    std::byte* target = find(weight.name);
    if (const auto master = addresses_.find(weight.name + suffixes::values); master != addresses_.end()) {
      addresses_[weight.name + suffixes::rounded] = std::exchange(target, master->second);
      weight.dtype = DType::fp32;
    }
    const Shape& shape = resident.operand.shape;
    source.check(weight, shape);
    read_whole_weight(source.open(weight, shape), shape, weight.dtype, target, workers);
    progress.update(backward.memory.buffers.at(weight.name).offset + resident.bytes);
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
