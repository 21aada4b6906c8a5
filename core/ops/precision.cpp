#include "ops/precision.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "ir/encoder_names.hpp"
#include "ops/mixes.hpp"
#include "support/ascii.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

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

/// The buffers that are bound to a `wanted` argument of a known op.
template <class Predicate>
std::set<std::string> bound_as(const Graph& graph, const OpRegistry& ops, Predicate wanted) {
  std::set<std::string> found;
  for (const Node& node : graph.nodes) {
    const OpSpec* spec = ops.find(node.op);
    if (spec == nullptr) continue;
    for (const Binding& binding : node.bindings) {
      const ArgSpec* arg = spec->find_arg(binding.arg);
      if (arg != nullptr && wanted(*spec, *arg)) found.insert(binding.buffer);
    }
  }
  return found;
}

// An adapter's change is small beside a weight, and rounding would lose much of it.
void leave_out_adapters(ByName<ck_dtype_set>& matrices, const Graph& graph) {
  std::set<std::string> adapters;
  for (const Buffer& buffer : graph.buffers) {
    if (reads_adapter(buffer)) adapters.insert(buffer.name);
  }
  for (const Buffer& buffer : graph.buffers) {
    if (adapters.contains(buffer.name) || adapters.contains(buffer.alias_of)) matrices.erase(buffer.name);
  }
}

std::string not_taken(DType dtype) {
  return fmt::format("kept as stored: an op that reads it does not take {}", name_of(dtype));
}

/// The storage of every buffer of a node that computes an argument by which another decides.
std::set<std::string_view> behind_decisions(const Graph& graph, const BufferIndex& buffers,
                                            const OpRegistry& ops) {
  std::set<std::string_view> scores;
  for (const std::string& name :
       bound_as(graph, ops, [](const OpSpec&, const ArgSpec& arg) { return arg.decides; }))
    scores.insert(buffers.storage(name).name);
  std::set<std::string_view> found;
  for (const Node& node : graph.nodes) {
    const OpSpec* spec = ops.find(node.op);
    const auto writes_scores = [&](const Binding& binding) {
      const ArgSpec* arg = spec->find_arg(binding.arg);
      return arg != nullptr && arg->direction == Direction::out &&
             scores.contains(buffers.storage(binding.buffer).name);
    };
    if (spec == nullptr || std::ranges::none_of(node.bindings, writes_scores)) continue;
    for (const Binding& binding : node.bindings) found.insert(buffers.storage(binding.buffer).name);
  }
  return found;
}

/// The storage of the outputs, of the input of a cap on one, and of all that shares a node with those.
std::set<std::string_view> behind_outputs(const Graph& graph, const BufferIndex& buffers) {
  std::set<std::string_view> capped;
  for (const Node& node : graph.nodes) {
    const auto is_output = [&](const Binding& binding) {
      return buffers.at(binding.buffer).role == Role::output;
    };
    if (node.attrs.contains("cap") && std::ranges::any_of(node.bindings, is_output))
      capped.insert(node.bound("input"));
  }
  return bound_together_with(
      graph, buffers, [&](const Buffer& b) { return b.role == Role::output || capped.contains(b.name); });
}

// An error in the head goes straight into the logits. One in a table of positions shifts every token,
// and a step reads too little of that table for its size to matter.
void quantize_matrices(Graph& graph, const ByName<ck_dtype_set>& matrices, DType main, bool mixed,
                       const OpRegistry& ops) {
  const Mix mix(graph, main);
  const BufferIndex buffers(graph);
  const auto heads = behind_outputs(graph, buffers);
  const auto position_tables =
      bound_together_with(graph, buffers, [](const Buffer& b) { return b.name == names::positions; });
  const auto type_tables =
      bound_together_with(graph, buffers, [](const Buffer& b) { return b.name == names::token_types; });
  const auto after_pooling = bound_together_with(
      graph, buffers, [](const Buffer& b) { return !b.shape.empty() && b.shape[0].dim == names::texts; });
  const bool encodes = is_encoder(graph);
  const auto routers = behind_decisions(graph, buffers, ops);
  for (Buffer& buffer : graph.buffers) {
    if (!matrices.contains(buffer.name)) continue;
    const Buffer& owner = buffers.storage(buffer.name);
    const std::string_view storage = owner.name;
    const DType dtype = mixed ? mix.dtype_of(owner, heads.contains(storage)) : main;
    const int64_t columns = graph.shape_of(buffer).back();
    if (columns % block_elements(dtype) != 0) {
      buffer.note = fmt::format("kept as stored: rows of {} are not whole {} blocks of {}", columns,
                                name_of(dtype), block_elements(dtype));
    } else if (position_tables.contains(storage)) {
      buffer.note = "kept as stored: a table of positions is not quantised";
    } else if (encodes && type_tables.contains(storage)) {
      buffer.note = "kept as stored: a table of token types is not quantised";
    } else if (encodes && after_pooling.contains(storage)) {
      buffer.note = "kept as stored: what comes after pooling is not quantised";
    } else if (routers.contains(storage)) {
      buffer.note = "kept as stored: a router is not quantised";
    } else if (mixed && !Mix::takes(owner)) {
      buffer.note = "kept as stored: the mix does not quantise it";
    } else if ((matrices.at(buffer.name) & bit(dtype)) == 0) {
      buffer.note = not_taken(dtype);
    } else if (dtype == DType::q4_0 && heads.contains(storage)) {
      buffer.dtype = DType::q8_0;
      buffer.note = "the output head is kept more precise than q4_0";
    } else {
      buffer.dtype = dtype;
      if (block_elements(dtype) < block_elements(main) && columns % block_elements(main) != 0) {
        buffer.note = fmt::format("rows of {} are not whole blocks of {}", columns, block_elements(main));
      } else if (dtype != main) {
        buffer.note = fmt::format("{} keeps it more precise", weight_dtype_name(main));
      }
    }
  }
}

void assign_dtypes(Graph& graph, DType dtype, bool mixed, const OpRegistry& ops) {
  ByName<ck_dtype_set> matrices = matrix_dtypes(graph, ops);
  for (Buffer& buffer : graph.buffers) {
    if (!matrices.contains(buffer.name)) continue;
    buffer.note.clear();
    if ((matrices.at(buffer.name) & bit(dtype)) != 0) continue;
    buffer.note = not_taken(dtype);
    matrices.erase(buffer.name);
  }
  if (dtype != DType::fp32) leave_out_adapters(matrices, graph);
  const std::set<std::string> running = bound_as(graph, ops, [](const OpSpec& spec, const ArgSpec&) {
    return spec.state == StateKind::running || spec.state == StateKind::by_sequence;
  });
  for (Buffer& buffer : graph.buffers) {
    if (matrices.contains(buffer.name) && !is_quantized(dtype)) buffer.dtype = dtype;
    if (buffer.role == Role::state && !running.contains(buffer.name))
      buffer.dtype = dtype == DType::fp32 ? DType::fp32 : DType::fp16;
  }
  if (is_quantized(dtype)) quantize_matrices(graph, matrices, dtype, mixed, ops);
}

}  // namespace

std::optional<DType> parse_weight_dtype(std::string_view name) {
  for (const DType dtype : dtypes_in(weight_dtypes)) {
    if (parse_dtype(name) == dtype || in_lower_case(name) == weight_dtype_name(dtype)) return dtype;
  }
  return std::nullopt;
}

std::string weight_dtype_name(DType dtype) {
  return fmt::format("{}{}", name_of(dtype), dtype == DType::q4_k || dtype == DType::q5_k ? "_m" : "");
}

std::string describe_weight_dtypes() {
  std::string names;
  for (const DType dtype : dtypes_in(weight_dtypes))
    names += (names.empty() ? "" : ", ") + weight_dtype_name(dtype);
  return names;
}

ByName<ck_dtype_set> matrix_dtypes(const Graph& graph, const OpRegistry& ops) {
  ByName<std::string> targets;
  for (const Buffer& buffer : graph.buffers) {
    if (!buffer.alias_of.empty()) targets[buffer.name] = buffer.alias_of;
  }
  const auto storage = [&](const std::string& name) { return targets.contains(name) ? targets[name] : name; };
  constexpr ck_dtype_set any = ~ck_dtype_set{0};
  ByName<ck_dtype_set> taken;
  for (const Node& node : graph.nodes) {
    const OpSpec* spec = ops.find(node.op);
    for (const Binding& binding : node.bindings) {
      const ArgSpec* arg = spec == nullptr ? nullptr : spec->find_arg(binding.arg);
      if (arg != nullptr) taken.try_emplace(storage(binding.buffer), any).first->second &= arg->dtypes;
    }
  }
  ByName<ck_dtype_set> matrices;
  for (const Buffer& buffer : graph.buffers) {
    const auto known = taken.find(storage(buffer.name));
    const ck_dtype_set dtypes = known == taken.end() ? any : known->second;
    const bool is_matrix = buffer.shape.size() == 2 && dtypes != bit(DType::fp32);
    const bool is_stack = buffer.shape.size() > 2 && known != taken.end() && (dtypes & quantized_dtypes) != 0;
    if (buffer.role == Role::weight && (is_matrix || is_stack)) matrices[buffer.name] = dtypes;
  }
  return matrices;
}

void set_weight_dtype(Graph& graph, DType dtype, const OpRegistry& ops) {
  assign_dtypes(graph, dtype, dtype != DType::q4_0 && dtype != DType::q8_0, ops);
}

void set_mixed_dtypes(Graph& graph, DType dtype, const OpRegistry& ops) {
  assign_dtypes(graph, dtype, true, ops);
}

}  // namespace ck
