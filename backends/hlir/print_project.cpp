// The files that describe programs to what runs them: the C++ project, and the manifest.
#include "printers.hpp"
#include "project_files.hpp"
#include "text.hpp"

namespace ck::hlir {
namespace {

constexpr int manifest_version = 1;
constexpr const char* banner = "// Written by ckgraph emit.\n";

std::string namespace_of(const Program& program) { return program.name + "_step"; }

std::string port_entry(const Port& port) {
  const Type& type = port.type;
  return cat("\n        {", cpp_string(port.name), ", Role::", role_name(port.role), ", ",
             type.size() * info(type.element).bytes, ", ", port.offset, ", ", port.limit, ", ",
             port.long_from, "}");
}

std::string program_entry(const Program& program) {
  return cat("      {", cpp_string(program.name), ",\n       ", namespace_of(program), "::build,\n       {",
             join(program.inputs, port_entry, ","), "},\n       {", join(program.outputs, port_entry, ","),
             "}},\n");
}

std::string print_model(const Programs& programs, const char* weights_file, const ProjectSettings& settings) {
  const auto declaration = [](const Program& program) {
    return cat("namespace ", namespace_of(program), " {\nvoid build(Scope& s);\n}\n");
  };
  const std::vector<std::string> options{"-arch=" + settings.arch, "-resource=" + settings.resource,
                                         "-hlir=" + settings.pipeline};
  std::string text = cat(banner, "#include \"model.hpp\"\n\n", join(programs, declaration, ""));
  text += cat("\nModel describe_model() {\n  Model model;\n  model.compile_options = {",
              join(options, cpp_string), "};\n");
  if (weights_file != nullptr) text += cat("  model.weights_file = ", cpp_string(weights_file), ";\n");
  return cat(text, "  model.programs = {\n", join(programs, program_entry, ""), "  };\n  return model;\n}\n");
}

std::string port_object(const Port& port) {
  return cat("        {\"name\": ", json_string(port.name), ", \"role\": \"", role_name(port.role),
             "\", \"dtype\": \"", info(port.type.element).dtype, "\", \"shape\": [", join(port.type.shape),
             "]", port.role == CK_EMIT_WEIGHT ? cat(", \"offset\": ", port.offset) : "",
             port.limit > 0 ? cat(", \"limit\": ", port.limit) : "",
             port.long_from > 0 ? cat(", \"long_from\": ", port.long_from) : "", "}");
}

}  // namespace

std::string file_name(const Program& program, std::string_view format) {
  if (format == "cpp") return namespace_of(program) + ".cpp";
  return program.name + (format == "mlir" ? ".mlir" : ".stablehlo.mlir");
}

Files print_project(const Programs& programs, const char* weights_file, const ProjectSettings& settings) {
  Files files;
  for (const auto& [name, content] : project_files) files.emplace(name, content);
  const auto source = [](const Program& program) { return file_name(program, "cpp"); };
  files["model.cmake"] = cat("# Written by ckgraph emit.\nset(TOPS_INCLUDE ", cmake_path(settings.include),
                             " CACHE STRING \"Where the SDK's headers are\")\nset(step_sources ",
                             join(programs, source, " "), ")\n");
  files["model.cpp"] = print_model(programs, weights_file, settings);
  for (const Program& program : programs) {
    files[source(program)] =
        cat(banner, "#include \"scope.hpp\"\n\n", print_builder_calls(program.module, namespace_of(program)));
  }
  return files;
}

std::string print_manifest(const Programs& programs, const char* weights_file, std::string_view format) {
  const auto program_object = [&](const Program& program) {
    return cat("    {\n      \"name\": ", json_string(program.name),
               ",\n      \"file\": ", json_string(file_name(program, format)), ",\n      \"inputs\": [\n",
               join(program.inputs, port_object, ",\n"), "\n      ],\n      \"outputs\": [\n",
               join(program.outputs, port_object, ",\n"), "\n      ]\n    }");
  };
  return cat("{\n  \"version\": ", manifest_version, ",\n  \"format\": ", json_string(format),
             ",\n  \"weights\": ", weights_file == nullptr ? "null" : json_string(weights_file),
             ",\n  \"programs\": [\n", join(programs, program_object, ",\n"), "\n  ]\n}\n");
}

}  // namespace ck::hlir
