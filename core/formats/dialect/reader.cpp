#include <cmath>
#include <limits>

#include "dialect/decoder.hpp"
#include "dialect/file.hpp"

namespace ck::dialect {
namespace {

template <class Enum, size_t Count>
Enum read_enum(const Json& json, const Spellings<Enum, Count>& spellings) {
  const std::optional<Enum> value = spellings.parse(json.string());
  if (!value) json.reject(fmt::format("unknown {} {}", spellings.kind, json.dump()));
  return *value;
}

template <class Enum, size_t Count>
void read_if_given(const Json& parent, const char* key, const Spellings<Enum, Count>& spellings,
                   Enum& value) {
  if (const auto json = parent.find(key)) value = read_enum(*json, spellings);
}

std::vector<Json> read_list(const Json& parent, const char* key, size_t limit) {
  const std::optional<Json> list = parent.find(key);
  std::vector<Json> items = list ? list->items() : std::vector<Json>();
  if (items.size() > limit)
    list->reject(fmt::format("{} items are over the limit of {}", items.size(), limit));
  return items;
}

float read_float(const Json& config, const char* key) {
  const double value = config.number_or(key, 0);
  if (std::abs(value) > std::numeric_limits<float>::max()) config.at(key).reject("it is too large for fp32");
  return static_cast<float>(value);
}

CKModelConfig read_config(const Json& json) {
  CKModelConfig config{.rms_norm_eps = read_float(json, "rms_norm_eps"),
                       .rope_theta = read_float(json, "rope_theta")};
  for (const auto& [key, member, min, max] : size_fields) {
    if (min > 0 || json.find(key)) config.*member = static_cast<int>(json.at(key).integer(min, max));
  }
  return config;
}

void read_flags(const Json& meta, Document& document) {
  document.has_pos_emb = meta.boolean_or("has_pos_emb", document.has_pos_emb);
  const auto read = [&](const char* key, std::optional<bool>& flag) {
    if (const auto given = meta.find(key)) flag = given->boolean();
  };
  read("tie_word_embeddings", document.tie_word_embeddings);
  read("fused_qkv", document.fused_qkv);
  read("gated_mlp", document.gated_mlp);
}

CKDimKind read_dim(const Json& axis) {
  const std::optional<Json> dim = axis.find("dim");
  if (dim && dim->is_string()) return read_enum(*dim, dims);
  return dims.checked(axis.at(axis.find("dim_id") ? "dim_id" : "dim").integer(0, CK_DIM_END - 1));
}

Axis read_axis(const Json& json) {
  const auto factor = [&](const char* key) {
    return json.find(key) ? std::max(1, static_cast<int>(json.at(key).integer(INT32_MIN, INT32_MAX))) : 1;
  };
  return {read_dim(json), factor("mult"), factor("div")};
}

Buffer read_buffer(const Json& json) {
  Buffer buffer{std::string(json.at("name").string())};
  read_if_given(json, "scope", scopes, buffer.scope);
  read_if_given(json, "role", roles, buffer.role);
  read_if_given(json, "dtype", dtypes, buffer.dtype);
  for (const Json& axis : read_list(json, "shape", CK_IR_V2_MAX_DIMS))
    buffer.shape.push_back(read_axis(axis));
  if (buffer.shape.empty()) {
    const auto usual = std::ranges::find(decoder_buffers(), buffer.name, &Buffer::name);
    if (usual != decoder_buffers().end()) buffer.shape = usual->shape;
  }
  if (const auto optional = json.find("optional")) {
    buffer.optional = optional->is_bool() ? optional->boolean() : optional->integer() != 0;
  }
  buffer.alias_of = json.string_or("alias_of", "");
  buffer.condition = json.string_or("condition", "");
  return buffer;
}

Node read_node(const Json& json) {
  Node node{.layer = static_cast<int>(json.at("layer").integer(0, UINT16_MAX)),
            .op = std::string(json.at("op").string()),
            .kernel = std::string(json.string_or("kernel", json.string_or("kernel_variant", ""))),
            .condition = std::string(json.string_or("condition", ""))};
  read_if_given(json, "kernel_dtype", dtypes, node.kernel_dtype);
  if (const auto flags = json.find("flags")) node.flags = static_cast<int>(flags->integer(0, UINT8_MAX));
  for (const Json& binding : read_list(json, "bindings", CK_IR_V2_MAX_BINDINGS)) {
    node.bindings.push_back(
        {std::string(binding.at("arg").string()), std::string(binding.string_or("buffer", ""))});
  }
  return node;
}

}  // namespace

Document read_document(const Json& root) {
  if (root.at("version").integer() != version) {
    root.at("version").reject(fmt::format("this release reads version {} graphs", version));
  }
  if (const auto revision = root.find("revision")) {
    revision->reject("this is a graph in ckernel's own form, which ck_graph_open() reads");
  }
  Document document{read_config(root.at("config"))};
  if (const auto meta = root.find("meta")) read_flags(*meta, document);
  for (const Json& buffer : root.at("buffers").items()) document.buffers.push_back(read_buffer(buffer));
  for (const Json& node : root.at("nodes").items()) document.nodes.push_back(read_node(node));
  return document;
}

void apply_meta(const Json& meta, Document& document) {
  read_flags(meta, document);
  Buffer* head = document.find(head_name);
  if (head != nullptr && meta.find("tie_word_embeddings")) {
    head->alias_of = *document.tie_word_embeddings ? embedding_name : "";
  }
  if (const auto weights = meta.find("weight_dtypes")) {
    for (Buffer& buffer : document.buffers)
      read_if_given(*weights, buffer.name.c_str(), dtypes, buffer.dtype);
  }
}

}  // namespace ck::dialect
