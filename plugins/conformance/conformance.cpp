#include "conformance/conformance.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "conformance/harness/trial.hpp"
#include "host/cpu.hpp"
#include "support/error.hpp"

namespace ck::conformance {
namespace {

bool is_selected(const Case& chosen, const Options& options) {
  if (!options.only_case.empty() && chosen.name() != options.only_case) return false;
  return !options.dtype || chosen.keeps(*options.dtype);
}

// Fails on a fault that belongs to no one case.
void run_cases(const Backend& backend, const ck_kernel& kernel, const OpSpec& spec, const ck_host& host,
               const Options& options, KernelReport& report) {
  std::vector<Case> cases = list_cases(kernel, spec, host, options.suite, options.seed, backend.kernels);
  std::erase_if(cases, [&](const Case& chosen) { return !is_selected(chosen, options); });
  std::vector<Trial> trials;
  trials.reserve(cases.size());
  for (const Case& chosen : cases)
    trials.push_back({backend, kernel, chosen, host, options.seed, !options.exact});

  // A new process costs more than most cases do, so they go in groups until one fails.
  size_t group = options.suite == Suite::large ? 1 : 64;
  std::string refusal;
  for (std::span<const Trial> rest = trials; !rest.empty();) {
    const std::span<const Trial> next = rest.first(std::min(group, rest.size()));
    try {
      const Verdicts verdicts = run_trials(next);
      report.passed += verdicts.passed;
      report.declined += static_cast<int>(next.size()) - verdicts.passed;
      if (refusal.empty()) refusal = verdicts.first_refusal;
    } catch (const Error& error) {
      if (std::exchange(group, 1) > 1) continue;
      report.failures.push_back({next[0].chosen.name(), error.what()});
      if (report.failures.size() == max_failures) return;
    }
    rest = rest.subspan(next.size());
  }
  const bool saw_all = options.suite == Suite::standard && options.only_case.empty() && !options.dtype;
  if (saw_all && report.passed == 0 && report.failures.empty())
    fail("it took none of the cases: {}", refusal.empty() ? "none fits its op and its dtypes" : refusal);
}

KernelReport check_kernel(const Backend& backend, const ck_kernel& kernel, const OpRegistry& ops,
                          const ck_host& host, const Options& options) {
  KernelReport report{kernel.name, kernel.op};
  if (const ck_features missing = (backend.features | kernel.features) & ~host.features; missing != 0) {
    report.skipped = "it needs " + describe_features(missing);
    return report;
  }
  try {
    run_cases(backend, kernel, ops.at(kernel.op), host, options, report);
  } catch (const Error& error) {
    report.failures.push_back({"", error.what()});
  }
  return report;
}

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("+-./_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::vector<KernelReport> check_backend(const Backend& backend, const OpRegistry& ops, const ck_host& host,
                                        const Options& options,
                                        const std::function<void(const KernelReport&)>& progress) {
  std::vector<KernelReport> reports;
  for (const ck_kernel& kernel : backend.kernels) {
    if (!options.op.empty() && kernel.op != options.op) continue;
    reports.push_back(check_kernel(backend, kernel, ops, host, options));
    if (progress) progress(reports.back());
  }
  return reports;
}

bool conforms(const std::vector<KernelReport>& reports) {
  return std::ranges::any_of(reports, [](const KernelReport& report) { return report.passed > 0; }) &&
         std::ranges::all_of(reports, [](const KernelReport& report) { return report.failures.empty(); });
}

std::string replay_command(const std::string& program, const std::string& backend, const Options& options,
                           const KernelReport& report, const Failure& failure) {
  std::string command = fmt::format("{} --backend={} --op {} --seed {}", shell_word(program),
                                    shell_word(backend), shell_word(report.op), options.seed);
  if (options.suite != Suite::standard) command += fmt::format(" --suite {}", name_of(options.suite));
  if (options.exact) command += " --exact";
  if (!failure.case_name.empty()) command += " --case " + shell_word(failure.case_name);
  return command;
}

}  // namespace ck::conformance
