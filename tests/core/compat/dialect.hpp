// Graphs in C-Kernel-Engine's dialect, as libckernel_compat makes them.
#pragma once

#include <ckernel_ir_v2.h>

#include <boost/json/value.hpp>

#include "helpers/testing.hpp"
#include "model/model.hpp"

namespace ck::test {

namespace json = boost::json;

struct OwnedGraph : CKIRV2Graph {
  OwnedGraph() : CKIRV2Graph{} {}
  explicit OwnedGraph(const CKModelConfig& model);
  OwnedGraph(const OwnedGraph&) = delete;
  OwnedGraph& operator=(const OwnedGraph&) = delete;
  ~OwnedGraph() { ck_ir_v2_free(this); }

  CKIRV2Buffer& buffer(std::string_view name) const;
  /// What it is serialised as.
  json::value written() const;
  json::value written_backward() const;
};

/// The sizes, the epsilon and the theta in a transformers config.json.
CKModelConfig config_in(const fs::path& folder);

json::value load_json(const fs::path& file);
fs::path save_json(const TempDir& dir, const json::value& value);
/// With the keys of every object in reverse alphabetical order.
json::value reordered(const json::value& value);

/// Sets the value at a JSON pointer. Without one, it removes the item of a list.
struct Edit {
  const char* pointer;
  const char* value;
};
json::value edited(json::value graph, const Edit& edit);

/// Of each of `tokens`, on the default backends.
std::vector<float> logits_of(Model model, std::span<const int32_t> tokens);

}  // namespace ck::test
