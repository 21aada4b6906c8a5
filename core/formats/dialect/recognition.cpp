#include "dialect/recognition.hpp"

#include <functional>

#include "dialect/file.hpp"

namespace ck::dialect {
namespace {

bool is_floating(CKDataType dtype) {
  return dtype == CK_DT_FP32 || dtype == CK_DT_BF16 || dtype == CK_DT_FP16;
}

// A key that someone has added here was meant to change the model.
void refuse_unknown_keys(const Json& root) {
  root.at("config").allow_only({"num_layers", "hidden_size", "intermediate_size", "num_attention_heads",
                                "num_kv_heads", "vocab_size", "context_window", "rms_norm_eps",
                                "rope_theta"});
  for (const Json& buffer : root.at("buffers").items()) {
    buffer.allow_only(
        {"name", "scope", "role", "dtype", "optional", "shape", "resolved_shape", "alias_of", "condition"});
  }
  for (const Json& node : root.at("nodes").items()) {
    node.allow_only(
        {"layer", "op", "kernel", "kernel_variant", "kernel_dtype", "flags", "condition", "bindings"});
  }
}

void compare_condition(const std::string& given, const std::string& usual) {
  if (!given.empty() && given != usual) fail("the condition \"{}\" is not supported on it", given);
}

void compare_buffer(const Buffer& buffer) {
  const auto usual = std::ranges::find(decoder_buffers(), buffer.name, &Buffer::name);
  if (usual == decoder_buffers().end()) fail("the decoder has no use for it");
  if (buffer.scope != usual->scope) fail("its scope must be {}", scopes[usual->scope]);
  if (buffer.role != usual->role) fail("its role must be {}", roles[usual->role]);
  if (buffer.shape != usual->shape) fail("its shape is not the decoder's; sizes are changed in the config");
  if (!buffer.alias_of.empty() && buffer.alias_of != usual->alias_of)
    fail("it cannot alias '{}'", buffer.alias_of);
  if (buffer.role != CK_ROLE_WEIGHT && !is_floating(buffer.dtype))
    fail("only a weight can be {}", dtypes[buffer.dtype]);
  // The two writers differ on this one.
  if (buffer.name == position_table_name && buffer.condition == "rope_disabled") return;
  compare_condition(buffer.condition, usual->condition);
}

void compare_buffers(const Document& document) {
  for (const Buffer& buffer : document.buffers) {
    about("buffer '" + buffer.name + "'", [&] { compare_buffer(buffer); });
  }
  for (const Buffer& usual : decoder_buffers()) {
    const bool needed = usual.role != CK_ROLE_GRAD && usual.condition.empty();
    if (needed && document.find(usual.name) == nullptr) fail("buffer '{}' is missing", usual.name);
  }
}

void compare_bindings(const Node& node, const Node& usual) {
  for (const auto& [arg, buffer] : node.bindings) {
    const auto wanted = std::ranges::find(usual.bindings, arg, &Binding::arg);
    if (wanted == usual.bindings.end()) fail("it has no argument '{}'", arg);
    if (buffer != wanted->buffer)
      fail("'{}' must be bound to '{}', not to '{}'", arg, wanted->buffer, buffer);
  }
  for (const Binding& wanted : usual.bindings) {
    if (std::ranges::count(node.bindings, wanted) != 1) fail("'{}' must be bound once", wanted.arg);
  }
}

void compare_node(const Node& node, const Node& usual) {
  if (node.op != usual.op || node.layer != usual.layer) {
    fail("the decoder has {} of layer {} in this place", usual.op, usual.layer);
  }
  if (!node.kernel.empty() && node.kernel != usual.kernel && node.kernel != usual.kernel + "_bf16") {
    fail("its kernel must be {}, not {}", usual.kernel, node.kernel);
  }
  if (!is_floating(node.kernel_dtype))
    fail("the kernel_dtype {} is not supported", dtypes[node.kernel_dtype]);
  compare_condition(node.condition, usual.condition);
  compare_bindings(node, usual);
}

void compare_nodes(const Document& document, Pass pass) {
  const std::vector<Node>& nodes = document.nodes;
  const auto is_idle = [&](const Node& node) {
    return node.condition == "rope_theta>0" && document.config.rope_theta <= 0;
  };
  std::vector<Node> usual = decoder_nodes(pass, document.config.num_layers);
  std::erase_if(usual, is_idle);
  // The writers list backward layers from the first, but the order in which they run means the same.
  if (pass == Pass::backward && nodes.front().layer != 0)
    std::ranges::stable_sort(usual, std::greater(), &Node::layer);

  auto next = usual.begin();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (is_idle(nodes[i]) && nodes[i].op == "rope") continue;
    about(fmt::format("nodes[{}], {} of layer {}", i, nodes[i].op, nodes[i].layer), [&] {
      if (next == usual.end()) fail("the decoder's nodes end before it");
      compare_node(nodes[i], *next++);
    });
  }
  if (next != usual.end()) {
    fail("nodes: {} of layer {} is missing, and config.num_layers is {}", next->op, next->layer,
         document.config.num_layers);
  }
}

// Nothing else in a file tells the two apart.
Pass pass_of(const Document& document) {
  const auto is_gradient = [](const Binding& binding) { return binding.arg.starts_with("d_"); };
  const bool backward =
      !document.nodes.empty() && std::ranges::any_of(document.nodes[0].bindings, is_gradient);
  return backward ? Pass::backward : Pass::forward;
}

bool learns_positions(const Document& document) {
  const Buffer* table = document.find(position_table_name);
  if (table == nullptr || document.config.rope_theta > 0) return false;
  return table->condition != "has_pos_emb" || document.has_pos_emb;
}

}  // namespace

Description recognise(const Json& root, const fs::path& file) try {
  Document document = read_document(root);
  refuse_unknown_keys(root);
  const Pass pass = pass_of(document);
  about(file.string(), [&] {
    settle(document);
    compare_buffers(document);
    compare_nodes(document, pass);
  });
  // The flag in `meta` is false in every backward file of C-Kernel-Engine's C library.
  const bool tied_head = !document.find(head_name)->alias_of.empty();
  const bool learned_positions = learns_positions(document);
  return {std::move(document), pass, tied_head, learned_positions};
} catch (const Error& error) {
  fail("{} (a graph without \"revision\" is read as C-Kernel-Engine's fixed decoder)", error.what());
}

}  // namespace ck::dialect
