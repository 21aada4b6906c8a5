// The small conformance cases, for those kernels of neon that need exactly this CPU's features. Each kernel
// so meets the oldest CPU that it claims, where QEMU raises SIGILL on a later instruction. This links only
// the planner, and takes far less to build than ckconform.
#include <set>

#include <fmt/format.h>

#include "conformance/conformance.hpp"
#include "host/cpu.hpp"
#include "plan/backend_ops.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// With no `ops`, it takes all.
bool conforms_with(const std::string& features, const std::set<std::string>& ops) {
  const BackendSet set = select_backends("neon", true);
  if (describe_features(set.host.features) != features)
    fail("expected the features {}, but found {}", features, describe_features(set.host.features));
  Backend backend = *set.preferred;
  const ck_features extensions = set.host.features & ~backend.features;
  std::erase_if(backend.kernels, [&](const ck_kernel& kernel) {
    return (kernel.features & ~backend.features) != extensions || (!ops.empty() && !ops.contains(kernel.op));
  });

  const conformance::Options options{.suite = conformance::Suite::small, .exact = true};
  const auto print = [&](const conformance::KernelReport& report) {
    fmt::print("{}: {} passed\n", report.kernel, report.passed);
    for (const conformance::Failure& failure : report.failures)
      fmt::print("  {}\n  {}\n", failure.cause,
                 replay_command("ckconform", "neon", options, report, failure));
  };
  return conformance::conforms(conformance::check_backend(backend, ops_of(set), set.host, options, print));
}

}  // namespace
}  // namespace ck

int main(int argc, char** argv) {
  try {
    if (argc < 2)
      ck::fail("give the features that the CPU should have, such as \"neon dotprod\", and any ops");
    return ck::conforms_with(argv[1], {argv + 2, argv + argc}) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
