#pragma once

#include <string>
#include <vector>

#include <ckernel/emitter.h>

#include "module.hpp"

namespace ck::hlir {

/// An input or a result of a program.
struct Port {
  std::string name;
  /// CK_EMIT_INPUT and so on.
  uint64_t role = CK_EMIT_INPUT;
  Type type;
  /// For a weight: where it lies in the weights file.
  int64_t offset = 0;
  /// For indices: they must be below this. Otherwise 0.
  int64_t limit = 0;
  /// For lengths: a text that grows beyond this must be computed again. Otherwise 0.
  int64_t long_from = 0;
};

const char* role_name(uint64_t role);

/// One graph as a module. Its main takes the inputs, the weights and the state, and returns the
/// outputs and the new state.
struct Program {
  /// Refuses what cannot be expressed, by the name of the node.
  explicit Program(const ck_emit_graph& graph);

  std::string name;
  Module module;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

}  // namespace ck::hlir
