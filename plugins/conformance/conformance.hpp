// Tests a backend's kernels against float64 references. docs/backends.md lists what is checked.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conformance/cases/case_list.hpp"
#include "host/backend.hpp"

namespace ck::conformance {

struct Options {
  Suite suite = Suite::standard;
  uint64_t seed = 1;
  /// Unless empty, only this op, and only the case of this name.
  std::string op;
  std::string only_case;
  /// If set, only the cases whose weights or state have this dtype.
  std::optional<DType> dtype;
  /// Refuses the licences of <ckernel/ops.h> to round to bf16. That to round to int8 always holds.
  bool exact = false;
};

struct Failure {
  /// Empty if the fault lies with the kernel as a whole.
  std::string case_name;
  std::string cause;
};

struct KernelReport {
  std::string kernel;
  std::string op;
  int passed = 0;
  int declined = 0;
  /// A kernel is given up after max_failures.
  std::vector<Failure> failures;
  /// Why the kernel cannot run on this CPU. Empty if it can.
  std::string skipped;
};

inline constexpr size_t max_failures = 5;

/// One report for each kernel of the chosen op. `progress` gets each as soon as it is complete.
std::vector<KernelReport> check_backend(const Backend& backend, const OpRegistry& ops, const ck_host& host,
                                        const Options& options,
                                        const std::function<void(const KernelReport&)>& progress = {});

/// Whether cases ran and none failed.
bool conforms(const std::vector<KernelReport>& reports);

/// The shell command that runs one failure again. `backend` is a name or a path.
std::string replay_command(const std::string& program, const std::string& backend, const Options& options,
                           const KernelReport& report, const Failure& failure);

}  // namespace ck::conformance
