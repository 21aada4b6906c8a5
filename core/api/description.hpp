// The engine's objects as the C structs that describe them.
#pragma once

#include <memory>
#include <vector>

#include <ckernel/ckernel.h>

#include "encode/encoder_language.hpp"
#include "plan/overview.hpp"
#include "plan/plan.hpp"

namespace ck::api {

/// Owns C structs that point to each other. Their texts point into the object described, which must
/// stay as it is for as long as they are used.
class Description {
 public:
  const ck_graph_info* add(const Graph& graph);
  const ck_registry_info* add(const OpRegistry& ops, const BackendSet& backends,
                              const std::vector<BackendFile>& installed);
  const ck_encoder_info* add(const EncoderLanguage& encoder);
  const ck_plan_info* add(const Plan& plan, int threads, const Overview& overview);

 private:
  const ck_buffer_info* add(const Buffer& buffer);
  const ck_node_info* add(const Node& node, const Graph& graph);
  const ck_backend_info* add(const BackendFile& file);
  const ck_op_info* add(const OpSpec& op);
  const ck_attr_info* add(const AttrSpec& attr);
  const ck_arena_info* add(const MemoryPlan& memory, size_t arena);

  template <class T>
  const T* keep(T value) {
    auto kept = std::make_shared<const T>(std::move(value));
    kept_.push_back(kept);
    return kept.get();
  }

  /// An array of what `convert` makes of each item.
  auto* keep_each(const auto& items, const auto& convert) {
    std::vector<decltype(convert(*items.begin()))> converted;
    converted.reserve(items.size());
    for (const auto& item : items) converted.push_back(convert(item));
    return keep(std::move(converted))->data();
  }

  std::vector<std::shared_ptr<const void>> kept_;
};

/// The public numbers are fixed, and the engine's own are not.
Role read_role(uint32_t role);
std::optional<Mode> read_mode(uint64_t mode);

}  // namespace ck::api
