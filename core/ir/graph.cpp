#include "ir/graph.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "support/arithmetic.hpp"

namespace ck {
namespace {

constexpr std::array<std::string_view, 6> role_names{"input",  "output", "activation",
                                                     "weight", "state",  "grad"};
constexpr std::array<std::string_view, 3> mode_names{"prefill", "decode", "backward"};

template <class Enum>
std::optional<Enum> parse_enum(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

/// The storage of every buffer that shares a node with a `wanted` one.
template <class Predicate>
std::set<std::string_view> bound_together_with(const Graph& graph, const BufferIndex& buffers,
                                               Predicate wanted) {
  std::set<std::string_view> found;
  for (const Node& node : graph.nodes) {
    const auto is_wanted = [&](const Binding& binding) { return wanted(buffers.at(binding.buffer)); };
    if (std::ranges::none_of(node.bindings, is_wanted)) continue;
    for (const Binding& binding : node.bindings) found.insert(buffers.storage(binding.buffer).name);
  }
  return found;
}

bool is_weight_matrix(const Buffer& buffer) {
  return buffer.role == Role::weight && buffer.shape.size() == 2;
}

// An error in the head goes straight into the logits. One in a table of positions shifts every token,
// and a step reads too little of that table for its size to matter.
void quantize_matrices(Graph& graph, DType dtype) {
  const BufferIndex buffers(graph);
  const auto heads =
      bound_together_with(graph, buffers, [](const Buffer& b) { return b.role == Role::output; });
  const auto position_tables =
      bound_together_with(graph, buffers, [](const Buffer& b) { return b.name == names::positions; });
  for (Buffer& buffer : graph.buffers) {
    if (!is_weight_matrix(buffer)) continue;
    const std::string_view storage = buffers.storage(buffer.name).name;
    const int64_t columns = graph.shape_of(buffer).back();
    if (columns % block_elements(dtype) != 0) {
      buffer.note = fmt::format("kept as stored: rows of {} are not whole {} blocks of {}", columns,
                                name_of(dtype), block_elements(dtype));
    } else if (position_tables.contains(storage)) {
      buffer.note = "kept as stored: a table of positions is not quantised";
    } else if (dtype == DType::q4_0 && heads.contains(storage)) {
      buffer.dtype = DType::q8_0;
      buffer.note = "the output head is kept more precise than q4_0";
    } else {
      buffer.dtype = dtype;
    }
  }
}

}  // namespace

std::optional<double> as_number(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

std::string_view Node::bound(std::string_view arg) const {
  const auto found = std::ranges::find(bindings, arg, &Binding::arg);
  return found == bindings.end() ? std::string_view() : found->buffer;
}

Shape Graph::shape_of(const Buffer& buffer) const {
  Shape shape;
  for (const Axis& axis : buffer.shape) {
    const auto dimension = dimensions.find(axis.dim);
    if (dimension == dimensions.end()) fail("unknown dimension '{}'", axis.dim);
    const int64_t scaled = checked_multiply(dimension->second, axis.mult);
    if (scaled % axis.div != 0) fail("'{}' gives {}, which {} does not divide", axis.dim, scaled, axis.div);
    shape.push_back(scaled / axis.div);
  }
  return shape;
}

const Value& Graph::resolve(const Value& value) const {
  const auto* reference = std::get_if<ConfigRef>(&value);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers pass values that outlive the result.
  if (reference == nullptr) return value;
  const auto entry = config.find(reference->key);
  if (entry == config.end()) fail("config has no '{}'", reference->key);
  return entry->second;
}

BufferIndex::BufferIndex(const Graph& graph) {
  buffers_.reserve(graph.buffers.size());
  for (const Buffer& buffer : graph.buffers) {
    if (!buffers_.emplace(buffer.name, &buffer).second) fail("buffer '{}' is declared twice", buffer.name);
  }
}

const Buffer* BufferIndex::find(std::string_view name) const {
  const auto found = buffers_.find(name);
  return found == buffers_.end() ? nullptr : found->second;
}

const Buffer& BufferIndex::at(std::string_view name) const {
  const Buffer* buffer = find(name);
  if (buffer == nullptr) fail("there is no buffer '{}'", name);
  return *buffer;
}

const Buffer& BufferIndex::storage(std::string_view name) const {
  const Buffer& buffer = at(name);
  return buffer.alias_of.empty() ? buffer : at(buffer.alias_of);
}

std::string_view name_of(Role role) { return role_names.at(static_cast<size_t>(role)); }
std::string_view name_of(Mode mode) { return mode_names.at(static_cast<size_t>(mode)); }
std::optional<Role> parse_role(std::string_view name) { return parse_enum<Role>(role_names, name); }
std::optional<Mode> parse_mode(std::string_view name) { return parse_enum<Mode>(mode_names, name); }

void set_weight_dtype(Graph& graph, DType dtype) {
  for (Buffer& buffer : graph.buffers) {
    if (is_weight_matrix(buffer)) buffer.note.clear();
    if (is_weight_matrix(buffer) && !is_quantized(dtype)) buffer.dtype = dtype;
    if (buffer.role == Role::state) buffer.dtype = dtype == DType::fp32 ? DType::fp32 : DType::fp16;
  }
  if (is_quantized(dtype)) quantize_matrices(graph, dtype);
}

}  // namespace ck
