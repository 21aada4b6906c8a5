#include <map>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "cli/profile_json.hpp"
#include "host/cpu.hpp"
#include "ir/structure.hpp"
#include "run.hpp"
#include "support/json_format.hpp"

namespace ck::cli {
namespace {

namespace json = boost::json;

json::array to_json(const Plan& plan) {
  json::array nodes;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Node& node = plan.graph.nodes[i];
    const Step& step = plan.steps[i];
    nodes.emplace_back(json::object{
        {"node", node.name},
        {"op", node.op},
        {"kernel", node.kernel},
        {"passes", json::array(step.passes.begin(), step.passes.end())},
        {"loops", step.loops.describe(step.op.spec->loops)},
        {"declined", json::array(step.kernel.declined.begin(), step.kernel.declined.end())},
        {"outranked", json::array(step.kernel.outranked.begin(), step.kernel.outranked.end())},
    });
  }
  return nodes;
}

std::string dtypes_of(const ck_kernel& kernel) {
  ck_dtype_set all = 0;
  for (const ck_dtype_set dtypes : std::span(kernel.dtypes, kernel.arg_count)) all |= dtypes;
  return describe_dtypes(all & ~bit(DType::int32));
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
                     {"dtypes", dtypes_of(kernel)},
                     {"usable", file.problem.empty() && (kernel.features & ~host.features) == 0}});
  }
  return object;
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
    alike[dtypes_of(kernel) + needs].emplace_back(kernel.name);
  }
  for (const auto& [dtypes, names] : alike) text += fmt::format("  {}: {}\n", dtypes, fmt::join(names, " "));
  return text;
}

}  // namespace

void Reporter::explain(Sequence& sequence, int64_t prompt_size, bool text_follows) {
  const int64_t chunk = std::min(prompt_size, sequence.chunk());
  if (chunk > 1) explain(sequence.session(), sequence.lowering_for(chunk, Logits::last), text_follows);
  explain(sequence.session(), sequence.lowering_for(1, Logits::last), text_follows);
}

void Reporter::explain(const Session& session, const Lowering& lowering, bool text_follows) {
  if (!explain_) return;
  const Plan plan = session.plan(lowering);
  if (json_) {
    plans_[name_of(*plan.graph.mode)] = to_json(plan);
  } else {
    (text_follows ? report : print)(ck::explain(plan));
  }
}

void Reporter::finish(json::object fields) {
  if (json_) {
    if (!plans_.empty()) fields["explain"] = std::exchange(plans_, {});
    if (profiling_) add_profile(fields, profile_, threads_, parameter_count(graph_));
    print(format_json(fields));
  } else if (profiling_) {
    report(profile_.table());
  }
  profile_ = {};
}

void list_backends(bool json) {
  const ck_host host = detect_host();
  std::vector<std::string> folders;
  for (const fs::path& folder : backend_folders()) folders.push_back(folder.string());
  const std::vector<BackendFile> files = discover_backends(host);
  if (json) {
    json::array backends;
    for (const BackendFile& file : files) backends.emplace_back(to_json(file, host));
    return print(format_json({{"cpu", cpu_name()},
                              {"features", describe_features(host.features)},
                              {"folders", json::array(folders.begin(), folders.end())},
                              {"backends", std::move(backends)}}));
  }
  print(fmt::format("CPU: {}\nFeatures: {}\nSearched: {}\n", cpu_name(), describe_features(host.features),
                    fmt::join(folders, ", ")));
  for (const BackendFile& file : files) print(to_text(file, host));
}

}  // namespace ck::cli
