// Times a backend's kernels on their conformance cases, and a plugin's beside those that are built in.
#include <set>

#include <boost/json/value.hpp>

#include "bench.hpp"
#include "common/compute_options.hpp"
#include "conformance/cases/case_list.hpp"
#include "einsum/expression.hpp"
#include "host/cpu.hpp"
#include "host/resources.hpp"
#include "plan/backend_ops.hpp"
#include "support/json_format.hpp"
#include "timed_case.hpp"

namespace ck::cli {
namespace {

namespace json = boost::json;
using conformance::Case;

constexpr int min_turns = 3;
constexpr double min_seconds = 0.05;
constexpr double min_seconds_in_a_race = 0.2;

struct KernelRequest {
  ComputeOptions compute;
  conformance::Suite suite = conformance::Suite::large;
  std::string op;
  std::optional<DType> dtype;
  ByName<int64_t> sizes;
};

bool parse(const Arguments& arguments, KernelRequest& request) {
  CommandLine line("ckbench kernels [options]",
                   "Times one backend's kernels on their conformance cases, with warm caches.\n"
                   "Without --backend, that is the best one for this CPU. A plugin takes turns\n"
                   "with the built-in kernels and with a reading of the machine's limit.");
  line.text("op", "NAME", request.op, "Only the kernels of this op");
  line.dtype("dtype", request.dtype, any_dtype, "Only the cases whose weights or caches have this dtype");
  line.option(
      "suite", "NAME", [&](const std::string& given) { request.suite = conformance::parse_suite(given); },
      "large (default) for the sizes of a model, standard or small");
  line.option(
      "dims", "SIZES", [&](const std::string& given) { request.sizes = einsum::read_sizes(given); },
      "With --op: other sizes for its cases, as in t=512,n=576,k=1536");
  request.compute.add_kernel_options_to(line);
  if (!line.parse(arguments)) return false;
  if (!request.sizes.empty() && request.op.empty()) throw UsageError("--dims needs --op");
  return true;
}

std::vector<Case> wanted_cases(std::vector<Case> cases, const KernelRequest& request) {
  for (Case& chosen : cases) {
    chosen.offered = conformance::Offered::row_major;  // Here the other backends make the offer.
    for (const auto& [name, size] : request.sizes) {
      if (name.size() != 1 || !chosen.sizes.contains(name[0]))
        fail("--dims: '{}' is not among the sizes of the case '{}'", name, chosen.name());
      chosen.sizes[name[0]] = size;
    }
  }
  std::set<std::string> names;
  std::erase_if(cases, [&](const Case& chosen) {
    return (request.dtype && !chosen.keeps(*request.dtype)) || !names.insert(chosen.name()).second;
  });
  return cases;
}

// The other backends stay for the ops that they define and the layouts that they offer.
BackendSet with_one_kernel(BackendSet set, const Backend& backend, const ck_kernel& kernel) {
  const auto copy = std::make_shared<Backend>(backend);
  copy->kernels = {kernel};
  std::ranges::replace_if(set.backends, [&](const auto& other) { return other.get() == &backend; }, copy);
  set.preferred = copy;
  return set;
}

BackendSet with_built_in_kernels(BackendSet set) {
  for (std::shared_ptr<const Backend>& backend : set.backends) {
    if (backend->caps_priority) continue;
    const auto only_ops = std::make_shared<Backend>(*backend);
    only_ops->kernels.clear();
    backend = only_ops;
  }
  set.preferred = nullptr;
  return set;
}

struct Timing {
  std::string kernel;
  double seconds;
  double gflops;
  double gb_s;
};

Timing timing_of(const TimedCase& timed, std::string kernel) {
  const double seconds = timed.median_seconds();
  return {std::move(kernel), seconds, timed.node().op.flops() / seconds / 1e9,
          timed.node().op.bytes() / seconds / 1e9};
}

/// One line of the table.
struct CaseResult {
  std::string name;
  Timing own;
  /// These are for a plugin. No built-in kernel takes an op that it defines.
  std::optional<Timing> built_in;
  std::optional<Bound> bound;
};

CaseResult time_alone(TimedCase& own) {
  for (int turn = 0; turn < min_turns || own.total_seconds() < min_seconds; ++turn) own.take_turn();
  return {.own = timing_of(own, own.node().kernel.chosen->kernel->name)};
}

// They take turns, as the speed of a machine drifts by more than good kernels differ.
CaseResult time_race(TimedCase& own, TimedCase* built_in, Limits& limits) {
  const Work work = work_of(own.node().op);
  std::optional<Bound> best;
  for (int turn = 0; turn < min_turns || own.total_seconds() < min_seconds_in_a_race; ++turn) {
    own.take_turn();
    if (built_in != nullptr) built_in->take_turn();
    const Bound bound = limits.warm_bound(work);
    if (!best || bound.seconds < best->seconds) best = bound;
  }
  CaseResult result{.own = timing_of(own, own.node().kernel.chosen->kernel->name), .bound = best};
  if (built_in != nullptr) result.built_in = timing_of(*built_in, built_in->node().kernel.chosen->name());
  return result;
}

json::object case_json(const CaseResult& result) {
  const auto fields_of = [&](const Timing& timing) {
    json::object fields{{"kernel", timing.kernel},
                        {"case", result.name},
                        {"median_seconds", timing.seconds},
                        {"gflops", timing.gflops},
                        {"gb_s", timing.gb_s}};
    if (result.bound) fields["share_of_limit"] = result.bound->seconds / timing.seconds;
    return fields;
  };
  json::object fields = fields_of(result.own);
  if (result.bound) {
    fields["limit"] = result.bound->limit->key;
    fields["limit_seconds"] = result.bound->seconds;
  }
  if (result.built_in) {
    fields["built_in"] = fields_of(*result.built_in);
    fields["speedup"] = result.built_in->seconds / result.own.seconds;
  }
  return fields;
}

constexpr const char* race_columns = "{:>10} | {:<24}{:>12}{:>10}{:>9} | {:<16}";

std::string table_head(bool races) {
  return fmt::format("{:<20}{:>12}{:>10}{:>8}{}  case\n", "kernel", "microseconds", "GFLOP/s", "GB/s",
                     races ? fmt::format(race_columns, "of limit", "built in", "microseconds", "of limit",
                                         "speedup", "limit")
                           : "");
}

std::string table_row(const CaseResult& result) {
  const auto& [name, own, built_in, bound] = result;
  std::string race;
  if (bound) {
    const auto share = [least = bound->seconds](const Timing& timing) {
      return fmt::format("{:.0f}%", 100 * least / timing.seconds);
    };
    const std::string_view limit = bound->limit == &memory_limit ? "warm reading" : bound->limit->name;
    race = built_in ? fmt::format(race_columns, share(own), built_in->kernel,
                                  fmt::format("{:.1f}", built_in->seconds * 1e6), share(*built_in),
                                  fmt::format("{:.2f}", built_in->seconds / own.seconds), limit)
                    : fmt::format(race_columns, share(own), "-", "-", "-", "-", limit);
  }
  return fmt::format("{:<20}{:>12.1f}{:>10.1f}{:>8.1f}{}  {}\n", own.kernel, own.seconds * 1e6, own.gflops,
                     own.gb_s, race, name);
}

}  // namespace

int bench_kernels(const Arguments& arguments) {
  KernelRequest request;
  if (!parse(arguments, request)) return success;
  const ComputeOptions& compute = request.compute;
  const BackendSet set = select_backends(compute.backend, compute.strict);
  const Backend& backend =
      set.preferred ? *set.preferred : **std::ranges::max_element(set.backends, {}, &Backend::priority);
  const OpRegistry ops = ops_of(set);
  if (!request.op.empty()) ops.at(request.op);
  const int threads = thread_count(compute.threads);
  std::optional<Limits> limits;
  if (!backend.caps_priority) limits.emplace(threads);

  if (!compute.json)
    print(fmt::format("{} on {}, {} threads\n{}", backend.name, cpu_name(), threads,
                      table_head(limits.has_value())));
  json::array rows;
  for (const ck_kernel& kernel : backend.kernels) {
    if (!request.op.empty() && kernel.op != request.op) continue;
    for (const Case& chosen :
         wanted_cases(list_cases(kernel, ops.at(kernel.op), set.host, request.suite, case_seed), request)) {
      const auto own = TimedCase::prepare(chosen, with_one_kernel(set, backend, kernel), threads);
      if (!own) continue;
      const auto built_in =
          limits ? TimedCase::prepare(chosen, with_built_in_kernels(set), threads) : nullptr;
      CaseResult result = limits ? time_race(*own, built_in.get(), *limits) : time_alone(*own);
      result.name = chosen.name();
      rows.push_back(case_json(result));
      if (!compute.json) print(table_row(result));
    }
  }
  if (rows.empty()) fail("no kernel of backend '{}' ran a case", backend.name);
  if (compute.json) {
    print(format_json({{"cpu", cpu_name()}, {"backend", backend.name}, {"threads", threads}, {"cases", rows}},
                      2));
  }
  return success;
}

}  // namespace ck::cli
