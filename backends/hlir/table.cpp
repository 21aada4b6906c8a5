#include <array>
#include <span>

#include "printers.hpp"
#include "text.hpp"

namespace ck {
namespace hlir {
namespace {

constexpr std::array formats{"cpp", "mlir", "stablehlo"};
constexpr std::array setting_names{"arch", "resource", "pipeline", "include"};

ProjectSettings settings_of(const ck_emit_job& job) {
  ProjectSettings settings;
  const std::array values{&settings.arch, &settings.resource, &settings.pipeline, &settings.include};
  for (size_t i = 0; i < values.size(); ++i) {
    if (job.settings[i] == nullptr) continue;
    if (std::string_view(job.format) != "cpp")
      refuse("the setting '", setting_names[i], "' is only for --format=cpp");
    if (*job.settings[i] == '\0') refuse("the setting '", setting_names[i], "' is empty");
    *values[i] = job.settings[i];
  }
  return settings;
}

Files files_for(const ck_emit_job& job) {
  const std::string_view format = job.format;
  const ProjectSettings settings = settings_of(job);
  Programs programs;
  for (const ck_emit_graph* graph : std::span(job.graphs, job.graph_count)) programs.emplace_back(*graph);

  Files files;
  if (format == "cpp") {
    files = print_project(programs, job.weights_file, settings);
  } else {
    const Dialect dialect = format == "mlir" ? Dialect::dtu_hlir : Dialect::stablehlo;
    for (const Program& program : programs)
      files[file_name(program, format)] = print_mlir(program.module, dialect);
  }
  files["manifest.json"] = print_manifest(programs, job.weights_file, format);
  return files;
}

void emit(const ck_emit_job* job) noexcept {
  try {
    for (const auto& [name, content] : files_for(*job))
      job->write(job->host, name.c_str(), content.data(), content.size());
  } catch (const std::exception& error) {
    job->refuse(job->host, error.what());
  }
}

constexpr ck_emitter emitter{sizeof(ck_emitter),   formats.data(),       formats.size(),
                             setting_names.data(), setting_names.size(), emit};

}  // namespace
}  // namespace hlir

extern constinit const ck_backend backend_table{
    .struct_size = sizeof(ck_backend),
    .abi_major = CK_ABI_MAJOR,
    .abi_minor = CK_ABI_MINOR,
    .name = "hlir",
    .description = "Programs for Enflame's HLIR Builder, and StableHLO",
    .flags = CK_BACKEND_NOT_AUTOMATIC | CK_BACKEND_KNOWS_LEVELS,
    .emitter = &hlir::emitter};

}  // namespace ck
