#pragma once

#include <deque>
#include <map>
#include <string>

#include "program.hpp"

namespace ck::hlir {

enum class Dialect { dtu_hlir, stablehlo };

std::string print_mlir(const Module& module, Dialect dialect);

/// C++ that defines `name::build(Scope&)`, which makes the module. It needs project/scope.hpp.
std::string print_builder_calls(const Module& module, const std::string& name);

using Programs = std::deque<Program>;
/// By name.
using Files = std::map<std::string, std::string>;

struct ProjectSettings {
  std::string arch = "gcu210";
  std::string resource = "1c4s";
  std::string pipeline = "tops-hlir-pipeline{}";
  std::string include = "/usr/include/gcu";
};

/// A CMake project that compiles the programs and runs them. `weights_file` is null if there are no weights.
Files print_project(const Programs& programs, const char* weights_file, const ProjectSettings& settings);

/// The file that a program is printed to.
std::string file_name(const Program& program, std::string_view format);
std::string print_manifest(const Programs& programs, const char* weights_file, std::string_view format);

}  // namespace ck::hlir
