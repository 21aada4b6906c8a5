// The handles that more than one part of the API has to see into.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "api/boundary.hpp"
#include "api/description.hpp"
#include "api/given_weights.hpp"
#include "language/language.hpp"
#include "model/model.hpp"
#include "runtime/engine.hpp"

// NOLINTBEGIN(readability-identifier-naming): the public header names them.

struct ck_graph {
  ck::Model model;
  ck::api::GivenWeights::Tensors given;

  /// Made when it is first asked for, and dropped by a change.
  mutable std::mutex info_mutex;
  mutable ck::api::Description description;
  mutable const ck_graph_info* info = nullptr;
};

/// Plans, sessions and streams take a share of the part that they need.
struct ck_model {
  std::shared_ptr<ck::Engine> engine;
  std::shared_ptr<const ck::Language> language;
  /// Why there is no chat template.
  std::string chat_problem;
  std::vector<int32_t> stop_tokens;
  std::vector<const char*> stop_strings;
  ck_sampling sampling{};
  ck_model_info info{};
};

// NOLINTEND(readability-identifier-naming)

namespace ck::api {

/// What a `context` option stands for. It is 0 for a graph without that dimension.
int64_t read_context(const Graph& graph, int64_t context);
/// What a `threads` option stands for.
int read_threads(int64_t threads);
/// What a `snapshot_bytes` option stands for. It is absent for the default.
std::optional<int64_t> read_snapshot_bytes(int64_t bytes);

}  // namespace ck::api
