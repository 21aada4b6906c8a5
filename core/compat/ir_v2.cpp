// The functions of <ckernel_ir_v2.h>.
#include <cstdlib>
#include <cstring>
#include <utility>

#include "boundary.hpp"
#include "dialect/decoder.hpp"
#include "dialect/file.hpp"
#include "structs.hpp"

namespace ck::compat {
namespace {

using namespace dialect;

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail("'{}' is null", name);
  return *pointer;
}

fs::path required_path(const char* path) { return &required(path, "path"); }

Document checked(Document document) {
  settle(document);
  check_blocks(document);
  return document;
}

CKIRV2Graph with_nodes(Document document, Pass pass) {
  check_config(document.config);
  document.nodes = decoder_nodes(pass, document.config.num_layers);
  return to_graph(checked(std::move(document)));
}

// Callers may hold pointers into the arrays, so those stay where they are.
void update_in_place(CKIRV2Graph& graph, const Document& document) {
  const Buffer* head = document.find(head_name);
  if (head != nullptr) {
    std::free(std::exchange(graph.buffers[head - document.buffers.data()].alias_of,
                            to_c(head->alias_of).release()));
  }
  for (int i = 0; i < graph.num_buffers; ++i) graph.buffers[i].dtype = document.buffers[i].dtype;
  copy_flags(document, graph);
}

void warn_of_lost_settings(const CKModelConfig& config, const fs::path& file) {
  const std::string_view type(config.rope_scaling_type,
                              strnlen(config.rope_scaling_type, sizeof config.rope_scaling_type));
  if (!type.empty() && type != "none" && type != "default") {
    warn("{}: the file cannot hold rope_scaling_type \"{}\"", file.string(), type);
  }
  if (config.rotary_dim != 0 && config.rotary_dim != config.hidden_size / config.num_heads) {
    warn("{}: the file cannot hold rotary_dim {}", file.string(), config.rotary_dim);
  }
}

void serialize(const CKIRV2Graph* graph, const Lowering& lowering, const char* path) {
  write_document(checked(to_document(required(graph, "graph"))), lowering, required_path(path));
  warn_of_lost_settings(graph->config, path);
}

}  // namespace
}  // namespace ck::compat

using namespace ck::compat;

int ck_ir_v2_build_decoder(const CKModelConfig* cfg, CKIRV2Graph* graph) {
  const int status = guard(__func__, [&] {
    CKIRV2Graph& built = required(graph, "graph");
    built = with_nodes({.config = required(cfg, "cfg"), .buffers = decoder_buffers()}, Pass::forward);
  });
  if (status != 0 && graph != nullptr) *graph = {};
  return status;
}

int ck_ir_v2_build_decoder_backward(const CKIRV2Graph* forward, CKIRV2Graph* backward) {
  return guard(__func__, [&] {
    if (&required(backward, "backward") == forward) ck::fail("'forward' and 'backward' are one graph");
    *backward = {};
    *backward = with_nodes(to_document(required(forward, "forward")), Pass::backward);
  });
}

int ck_ir_v2_parse_json(const char* path, CKIRV2Graph* graph) {
  return guard(__func__, [&] {
    CKIRV2Graph& result = required(graph, "graph");
    Document document = read_document(ck::Json::load(required_path(path)));
    result = ck::about(path, [&] { return to_graph(checked(std::move(document))); });
  });
}

int ck_ir_v2_apply_meta(const char* path, CKIRV2Graph* graph) {
  return guard(__func__, [&] {
    Document document = to_document(required(graph, "graph"));
    apply_meta(ck::Json::load(required_path(path)), document);
    ck::about(path, [&] { update_in_place(*graph, checked(std::move(document))); });
  });
}

int ck_ir_v2_serialize_json(const CKIRV2Graph* graph, const char* path) {
  return guard(__func__, [&] { serialize(graph, {}, path); });
}

int ck_ir_v2_serialize_json_with_plan(const CKIRV2Graph* graph, const CKMemPlan* plan, const char* mode,
                                      int tokens_override, int base_context_window, const char* path) {
  return guard(__func__, [&] {
    serialize(graph, {plan, mode == nullptr ? "unknown" : mode, tokens_override, base_context_window}, path);
  });
}

void ck_ir_v2_free(CKIRV2Graph* graph) {
  if (graph != nullptr) release(*graph);
}
