// What was emitted. model.cpp fills this in, with the same content as manifest.json.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

class Scope;

enum class Role { input, output, weight, state };

/// An input or a result of a program.
struct Port {
  const char* name;
  Role role;
  uint64_t bytes;
  /// For a weight: where it lies in the weights file.
  uint64_t offset;
  /// For int32 indices: they must be below this. Otherwise 0.
  int64_t limit;
  /// For lengths: a text that grows beyond this must be computed again. Otherwise 0.
  int64_t long_from;
};

struct Program {
  std::string name;
  void (*build)(Scope& scope);
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct Model {
  std::vector<std::string> compile_options;
  std::string weights_file;
  /// prefill and decode, or one of them, or main.
  std::vector<Program> programs;
};

Model describe_model();
