#include <map>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "host/cpu.hpp"
#include "host/resources.hpp"
#include "host/team.hpp"
#include "run.hpp"
#include "support/printable_json.hpp"

namespace ck::cli {
namespace {

namespace json = boost::json;

/// The name of each bit that is set.
template <class Set>
json::array names_in(Set set, std::string (*describe)(Set)) {
  json::array names;
  for (; set != 0; set &= set - 1) names.emplace_back(describe(set & ~(set - 1)));
  return names;
}

ck_dtype_set dtypes_of(const ck_kernel& kernel) {
  ck_dtype_set all = 0;
  for (const ck_dtype_set dtypes : std::span(kernel.dtypes, kernel.arg_count)) all |= dtypes;
  return all & ~bit(DType::int32);
}

std::span<const ck_kernel> kernels_of(const BackendFile& file) {
  return file.backend ? file.backend->kernels : std::span<const ck_kernel>();
}

json::object to_json(const BackendFile& file, const ck_host& host) {
  json::object object{{"file", file.path.string()}, {"usable", file.problem.empty()}};
  if (file.backend) object["name"] = file.backend->name;
  if (file.backend) object["automatic"] = file.backend->automatic;
  if (file.backend && file.backend->emitter) {
    const std::vector<std::string>& formats = file.backend->emitter->formats;
    object["formats"] = json::array(formats.begin(), formats.end());
  }
  if (!file.problem.empty()) object["problem"] = file.problem;
  json::array& kernels = object["kernels"].emplace_array();
  for (const ck_kernel& kernel : kernels_of(file)) {
    kernels.emplace_back(
        json::object{{"name", kernel.name},
                     {"op", kernel.op},
                     {"priority", kernel.priority},
                     {"dtypes", names_in(dtypes_of(kernel), describe_dtypes)},
                     {"usable", file.problem.empty() && (kernel.features & ~host.features) == 0}});
  }
  return object;
}

json::array to_json(const Team& team) {
  json::array groups;
  for (const auto& [first, end, cpus, node] : team.groups) {
    json::object group{{"threads", end - first}, {"cpus", json::array(cpus.begin(), cpus.end())}};
    if (node != no_node) group["node"] = node;
    groups.emplace_back(std::move(group));
  }
  return groups;
}

std::string to_text(const BackendFile& file, const ck_host& host) {
  std::string text = file.backend ? fmt::format("\n{}: {}\n  {}\n", file.backend->name,
                                                file.backend->description, file.path.string())
                                  : fmt::format("\n{}\n", file.path.string());
  if (!file.problem.empty()) text += fmt::format("  turned down: {}\n", file.problem);
  if (file.problem.empty() && !file.backend->automatic) text += "  used only when asked for by name\n";
  if (file.backend && file.backend->emitter)
    text += fmt::format("  ckgraph emit writes: {}\n", fmt::join(file.backend->emitter->formats, " "));
  std::map<std::string, std::vector<std::string_view>> alike;
  for (const ck_kernel& kernel : kernels_of(file)) {
    const ck_features missing = kernel.features & ~host.features;
    const std::string needs = missing == 0 ? "" : fmt::format(" (needs {})", describe_features(missing));
    alike[describe_dtypes(dtypes_of(kernel)) + needs].emplace_back(kernel.name);
  }
  for (const auto& [dtypes, names] : alike) text += fmt::format("  {}: {}\n", dtypes, fmt::join(names, " "));
  return text;
}

}  // namespace

void list_backends(bool json, int threads) {
  const Topology topology = usable_topology();
  const Team team = choose_team(topology, thread_count(threads));
  const ck_host host = detect_host();
  std::vector<std::string> folders;
  for (const fs::path& folder : backend_folders()) folders.push_back(folder.string());
  const std::vector<BackendFile> files = discover_backends(host);
  if (json) {
    json::array backends;
    for (const BackendFile& file : files) backends.emplace_back(to_json(file, host));
    return print(printable_json({{"cpu", cpu_name()},
                                 {"features", names_in(host.features, describe_features)},
                                 {"threads", team.threads},
                                 {"thread_groups", to_json(team)},
                                 {"folders", json::array(folders.begin(), folders.end())},
                                 {"backends", std::move(backends)}}));
  }
  print(fmt::format("CPU: {}\nFeatures: {}\n{}Searched: {}\n", cpu_name(), describe_features(host.features),
                    describe_team(topology, team), fmt::join(folders, ", ")));
  for (const BackendFile& file : files) print(to_text(file, host));
}

}  // namespace ck::cli
