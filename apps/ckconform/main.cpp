#include <boost/json/value.hpp>

#include "common/command_line.hpp"
#include "conformance/conformance.hpp"
#include "plan/backend_ops.hpp"
#include "support/json_format.hpp"

namespace ck::cli {
namespace {

namespace json = boost::json;
using conformance::KernelReport;

struct Request {
  std::string backend = "auto";
  conformance::Options options;
  bool strict = false;
  bool json = false;
  /// As it was started, for the commands that replay failures.
  std::string program;
};

bool parse(const Arguments& arguments, Request& request) {
  conformance::Options& options = request.options;
  CommandLine line("ckconform [options]",
                   "Tests a backend's kernels against float64 references.\n"
                   "Exits with 0 only if kernels ran and all of them passed.");
  line.text("backend", "NAME", request.backend,
            "A backend's name, its .so file, or auto (default) for each that auto may choose");
  line.text("op", "NAME", options.op, "Only the kernels of this op");
  line.dtype("dtype", options.dtype, any_dtype, "Only the cases whose weights or caches have this dtype");
  line.option(
      "suite", "NAME", [&](const std::string& given) { options.suite = conformance::parse_suite(given); },
      "standard (default), small for CPU emulators, or large for the sizes of a model");
  line.text("case", "NAME", options.only_case, "Only this case, as a failure names it");
  line.integer("seed", options.seed, 0, max_seed, "Of the cases and their data. Default: 1");
  line.flag("exact", options.exact, "Refuse the licences to round factors to bf16");
  line.flag("strict", request.strict,
            "Fail if this CPU cannot run one of the kernels, instead of skipping it");
  line.flag("json", request.json, "Print the result as JSON");
  return line.parse(arguments);
}

/// The run on one backend.
class Check {
 public:
  Check(const Request& request, const Backend& backend) : request_(request), backend_(backend) {}

  std::string text(const KernelReport& report) const {
    const std::string name = backend_.name + "." + report.kernel;
    if (!report.skipped.empty()) return fmt::format("skip  {:<36} {}\n", name, report.skipped);
    const char* verdict = report.passed > 0 ? "ok" : "skip";
    std::string lines = fmt::format("{:<5} {:<36} {:>5} passed", report.failures.empty() ? verdict : "FAIL",
                                    name, report.passed);
    if (report.declined > 0) lines += fmt::format(", {} declined", report.declined);
    if (!report.failures.empty()) lines += fmt::format(", {} failed", report.failures.size());
    if (report.failures.size() == conformance::max_failures) lines += ", the rest not run";
    for (const conformance::Failure& failure : report.failures) {
      lines += fmt::format("\n      {}\n        {}", failure.cause, replay(report, failure));
    }
    return lines + "\n";
  }

  json::value to_json(const KernelReport& report) const {
    json::array failures;
    for (const conformance::Failure& failure : report.failures) {
      failures.push_back(json::object{
          {"case", failure.case_name}, {"cause", failure.cause}, {"replay", replay(report, failure)}});
    }
    return json::object{
        {"backend", backend_.name}, {"kernel", report.kernel},     {"op", report.op},
        {"passed", report.passed},  {"declined", report.declined}, {"skipped", report.skipped},
        {"failures", failures}};
  }

 private:
  std::string replay(const KernelReport& report, const conformance::Failure& failure) const {
    const std::string& backend = request_.backend == "auto" ? backend_.name : request_.backend;
    return conformance::replay_command(request_.program, backend, request_.options, report, failure);
  }

  const Request& request_;
  const Backend& backend_;
};

int run(const char* program, const Arguments& arguments) {
  Request request{.program = program};
  if (!parse(arguments, request)) return success;
  const BackendSet set = select_backends(request.backend);
  const OpRegistry ops = ops_of(set);
  if (!request.options.op.empty()) ops.at(request.options.op);

  std::vector<KernelReport> reports;
  json::array kernels;
  for (const auto& backend : set.preferred ? std::vector{set.preferred} : set.backends) {
    const Check check(request, *backend);
    conformance::check_backend(*backend, ops, set.host, request.options, [&](const KernelReport& report) {
      reports.push_back(report);
      kernels.push_back(check.to_json(report));
      if (!request.json) print(check.text(report));
    });
  }
  int64_t passed = 0;
  size_t failed = 0;
  for (const KernelReport& report : reports) {
    passed += report.passed;
    failed += report.failures.size();
  }
  if (request.json) {
    print(format_json(json::object{{"passed", passed}, {"failed", failed}, {"kernels", kernels}}, 2));
  } else {
    print(fmt::format("{} cases passed, {} failed\n", passed, failed));
  }
  for (const KernelReport& report : reports) {
    if (request.strict && !report.skipped.empty())
      fail("kernel '{}' was not run, as {}", report.kernel, report.skipped);
  }
  if (passed == 0 && failed == 0) fail("no kernel ran a case");
  return conformance::conforms(reports) ? success : failure;
}

}  // namespace
}  // namespace ck::cli

int main(int argc, char** argv) {
  return ck::cli::run_main("ckconform", argc, argv, [&](const ck::cli::Arguments& arguments) {
    return ck::cli::run(argv[0], arguments);
  });
}
