#include "api/description.hpp"

#include "api/boundary.hpp"
#include "ops/tensor_op.hpp"

namespace ck::api {
namespace {

// In the order of CK_BUFFER_*, CK_MODE_* and CK_ACCESS_*.
constexpr std::array roles{Role::input,  Role::output, Role::activation,
                           Role::weight, Role::state,  Role::grad};
constexpr std::array<std::optional<Mode>, 4> modes{std::nullopt, Mode::prefill, Mode::decode, Mode::backward};
constexpr std::array directions{Direction::in, Direction::out, Direction::state};
static_assert(+CK_NODE_FUSED == fused_flag && +CK_NODE_INFERENCE_ONLY == inference_only_flag);
static_assert(CK_NO_LAYER == no_layer);

uint32_t number_in(const auto& table, const auto& value) {
  return static_cast<uint32_t>(std::ranges::find(table, value) - table.begin());
}

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

ck_value to_c(const std::string& name, const Value& value) {
  ck_value out{.name = name.c_str(), .type = CK_VALUE_INTEGER};
  if (const auto* flag = std::get_if<bool>(&value)) {
    out.integer = *flag ? 1 : 0;
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    out.integer = *integer;
  } else if (const auto* real = std::get_if<double>(&value)) {
    out.type = CK_VALUE_REAL;
    out.real = *real;
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    out.type = CK_VALUE_TEXT;
    out.text = text->c_str();
  } else if (const auto* list = std::get_if<std::vector<double>>(&value)) {
    out.type = CK_VALUE_LIST;
    out.list = list->data();
    out.list_size = list->size();
  } else {
    fail("'{}' refers to a config entry that is a reference too", name);
  }
  return out;
}

uint64_t to_c(AttrType type) {
  if (type == AttrType::integer) return CK_VALUE_INTEGER;
  if (type == AttrType::real) return CK_VALUE_REAL;
  return type == AttrType::list ? CK_VALUE_LIST : CK_VALUE_TEXT;
}

}  // namespace

Role read_role(uint32_t role) {
  if (role >= roles.size()) misuse("{} is not a role", role);
  return roles[role];
}

std::optional<Mode> read_mode(uint64_t mode) {
  if (mode >= modes.size()) misuse("{} is not a mode", mode);
  return modes[mode];
}

const ck_buffer_info* Description::add(const Buffer& buffer) {
  const auto axis = [](const Axis& a) { return ck_axis{a.dim.c_str(), a.mult, a.div}; };
  return keep(ck_buffer_info{.struct_size = sizeof(ck_buffer_info),
                             .name = buffer.name.c_str(),
                             .role = number_in(roles, buffer.role),
                             .dtype = static_cast<ck_dtype>(buffer.dtype),
                             .axes = keep_each(buffer.shape, axis),
                             .rank = buffer.shape.size(),
                             .layer = buffer.layer,
                             .alias_of = or_null(buffer.alias_of),
                             .gradient_of = or_null(buffer.gradient_of),
                             .condition = or_null(buffer.condition)});
}

const ck_node_info* Description::add(const Node& node, const Graph& graph) {
  const auto binding = [](const Binding& b) { return ck_binding{b.arg.c_str(), b.buffer.c_str()}; };
  const auto attr = [&](const auto& entry) { return to_c(entry.first, graph.resolve(entry.second)); };
  return keep(ck_node_info{.struct_size = sizeof(ck_node_info),
                           .name = node.name.c_str(),
                           .op = node.op.c_str(),
                           .bindings = keep_each(node.bindings, binding),
                           .binding_count = node.bindings.size(),
                           .attrs = keep_each(node.attrs, attr),
                           .attr_count = node.attrs.size(),
                           .layer = node.layer,
                           .condition = or_null(node.condition),
                           .kernel = or_null(node.kernel),
                           .flags = static_cast<uint64_t>(node.flags)});
}

const ck_graph_info* Description::add(const Graph& graph) {
  const auto dimension = [](const auto& entry) { return ck_dimension{entry.first.c_str(), entry.second}; };
  return keep(ck_graph_info{.struct_size = sizeof(ck_graph_info),
                            .dimensions = keep_each(graph.dimensions, dimension),
                            .dimension_count = graph.dimensions.size(),
                            .buffers = keep_each(graph.buffers, [&](const Buffer& b) { return add(b); }),
                            .buffer_count = graph.buffers.size(),
                            .nodes = keep_each(graph.nodes, [&](const Node& n) { return add(n, graph); }),
                            .node_count = graph.nodes.size(),
                            .mode = number_in(modes, graph.mode)});
}

const ck_attr_info* Description::add(const AttrSpec& attr) {
  return keep(ck_attr_info{.struct_size = sizeof(ck_attr_info),
                           .name = attr.name.c_str(),
                           .type = to_c(attr.type),
                           .fallback = attr.fallback ? keep(to_c(attr.name, *attr.fallback)) : nullptr,
                           .choices = keep_each(attr.choices, or_null),
                           .choice_count = attr.choices.size()});
}

const ck_op_info* Description::add(const OpSpec& op) {
  const auto argument = [&](const ArgSpec& arg) {
    return keep(ck_arg_info{.struct_size = sizeof(ck_arg_info),
                            .name = arg.name.c_str(),
                            .axes = arg.axes == any_axes ? nullptr : arg.axes.c_str(),
                            .dtypes = arg.dtypes,
                            .access = number_in(directions, arg.direction),
                            .optional = arg.optional ? 1U : 0U});
  };
  return keep(ck_op_info{.struct_size = sizeof(ck_op_info),
                         .name = op.name.c_str(),
                         .args = keep_each(op.args, argument),
                         .arg_count = op.args.size(),
                         .attrs = keep_each(op.attrs, [&](const AttrSpec& attr) { return add(attr); }),
                         .attr_count = op.attrs.size()});
}

const ck_backend_info* Description::add(const BackendFile& file) {
  const Backend* backend = file.backend.get();
  const bool only_emits = backend != nullptr && backend->emitter && backend->kernels.empty();
  return keep(ck_backend_info{
      .struct_size = sizeof(ck_backend_info),
      .file = file.path.c_str(),
      .name = backend == nullptr ? nullptr : backend->name.c_str(),
      .description = backend == nullptr ? nullptr : backend->description.c_str(),
      .problem = only_emits ? "it only writes programs for another compiler" : or_null(file.problem),
      .automatic = backend != nullptr && backend->automatic ? 1U : 0U});
}

const ck_registry_info* Description::add(const OpRegistry& ops, const BackendSet& backends,
                                         const std::vector<BackendFile>& installed) {
  const auto file = [&](const BackendFile& each) { return add(each); };
  const auto name = [](const auto& backend) { return backend->name.c_str(); };
  const auto op = [&](const auto& entry) { return add(entry.second); };
  return keep(ck_registry_info{.struct_size = sizeof(ck_registry_info),
                               .backends = keep_each(backends.backends, name),
                               .backend_count = backends.backends.size(),
                               .ops = keep_each(ops.specs(), op),
                               .op_count = ops.specs().size(),
                               .installed = keep_each(installed, file),
                               .installed_count = installed.size()});
}

const ck_encoder_info* Description::add(const EncoderLanguage& encoder) {
  const auto label = [](const std::string& text) { return text.c_str(); };
  const auto prompt = [](const auto& entry) {
    return ck_value{.name = entry.first.c_str(), .type = CK_VALUE_TEXT, .text = entry.second.c_str()};
  };
  return keep(ck_encoder_info{.struct_size = sizeof(ck_encoder_info),
                              .width = encoder.width(),
                              .max_length = encoder.max_length(),
                              .labels = keep_each(encoder.labels(), label),
                              .label_count = encoder.labels().size(),
                              .prompts = keep_each(encoder.prompts(), prompt),
                              .prompt_count = encoder.prompts().size()});
}

const ck_arena_info* Description::add(const MemoryPlan& memory, size_t arena) {
  std::vector<ck_placement> placements;
  for (const auto& [name, place] : memory.buffers) {
    if (place.arena == static_cast<Arena>(arena))
      placements.push_back({name.c_str(), place.offset, place.bytes});
  }
  const auto* kept = keep(std::move(placements));
  return keep(ck_arena_info{.struct_size = sizeof(ck_arena_info),
                            .name = keep(std::string(arena_names.at(arena)))->c_str(),
                            .bytes = memory.totals.at(arena),
                            .placements = kept->data(),
                            .placement_count = kept->size()});
}

const ck_plan_info* Description::add(const Plan& plan, int threads, const Overview& overview) {
  std::array<const ck_arena_info*, arena_names.size()> arenas{};
  for (size_t arena = 0; arena < arenas.size(); ++arena) arenas[arena] = add(plan.memory, arena);
  return keep(ck_plan_info{.struct_size = sizeof(ck_plan_info),
                           .graph = add(plan.graph),
                           .arenas = keep(arenas)->data(),
                           .arena_count = arenas.size(),
                           .scratch_bytes = plan.shared_bytes + threads * plan.workspace_bytes,
                           .explanation = keep(explain(plan) + explain(overview))->c_str()});
}

}  // namespace ck::api
