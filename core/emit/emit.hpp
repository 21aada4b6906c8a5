// Handing a model to a graph backend. <ckernel/emitter.h> is the other side.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/discovery.hpp"
#include "model/model.hpp"

namespace ck {

inline constexpr int64_t default_emit_tokens = 128;
inline constexpr int64_t default_emit_context = 4096;

struct EmitOptions {
  std::string format;
  ByName<std::string> settings;
  /// Tokens in a prefill step, and positions in the KV cache. 0 for the defaults.
  int64_t tokens = 0;
  int64_t context = 0;
  fs::path folder;
  /// Replace files that the folder already has, instead of failing.
  bool overwrite = false;
  /// If set, it sees each file's path before any is written, and throws to refuse.
  std::function<void(const fs::path&)> check_target;
};

/// Fails unless the emitter has the format and the settings.
void check_options(const EmitterTable& emitter, const EmitOptions& options);

/// Writes the emitter's files and the weights, all of them or none, and returns their names.
/// `backends` are those whose ops the graph may use.
std::vector<std::string> emit(const Model& model, const EmitterTable& emitter, const BackendSet& backends,
                              const EmitOptions& options);

}  // namespace ck
