// The handles that more than one part of the API has to see into.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "api/boundary.hpp"
#include "api/description.hpp"
#include "api/given_weights.hpp"
#include "encode/encoder_language.hpp"
#include "language/language.hpp"
#include "model/model.hpp"
#include "runtime/engine.hpp"

// NOLINTBEGIN(readability-identifier-naming): the public header names them.

struct ck_graph {
  ck::Model model;
  /// The checkpoint that all its weights come from. Empty if there is no such one.
  std::string origin;
  ck::api::GivenWeights::Tensors given;

  /// Made when it is first asked for, and dropped by a change.
  mutable std::mutex info_mutex;
  mutable ck::api::Description description;
  mutable const ck_graph_info* info = nullptr;
};

/// Plans, sessions and streams take a share of the part that they need.
struct ck_model {
  std::shared_ptr<ck::Engine> engine;
  /// As for its graph.
  std::string origin;
  /// An encoder's is empty, as the tokenizer is in `encoder`. That is null for any other model.
  std::shared_ptr<const ck::Language> language;
  std::shared_ptr<const ck::EncoderLanguage> encoder;
  /// Why there is no chat template.
  std::string chat_problem;
  std::vector<int32_t> stop_tokens;
  std::vector<const char*> stop_strings;
  ck_sampling sampling{};
  ck::api::Description description;
  ck_model_info info{};
};

// NOLINTEND(readability-identifier-naming)

namespace ck::api {

/// Fails with the reason if there is none.
std::shared_ptr<const Tokenizer> tokenizer_of(const ck_model& model);

/// What a `context` option stands for. It is 0 for a graph without that dimension.
int64_t read_context(const Graph& graph, int64_t context);
/// What a `threads` option stands for.
int read_threads(int64_t threads);
/// What a `snapshot_bytes` option stands for. It is absent for the default.
std::optional<int64_t> read_snapshot_bytes(int64_t bytes);

}  // namespace ck::api
