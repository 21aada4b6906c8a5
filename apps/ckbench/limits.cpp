#include <boost/json/value.hpp>

#include "bench.hpp"
#include "common/compute_options.hpp"
#include "host/cpu.hpp"
#include "support/json_format.hpp"

namespace ck::cli {

int bench_limits(const Arguments& arguments) {
  CommandLine line(
      "ckbench limits",
      "Measures the FMA peak, which bounds prefill, and the read bandwidth, which bounds decode.");
  ComputeOptions compute;
  line.section("Computing");
  compute.add_threads_and_json_to(line);
  if (!line.parse(arguments)) return success;

  Limits limits(compute.threads);
  const double gflops = limits.fma_gflops();
  const double bandwidth = limits.read_gb_s();
  if (compute.json) {
    print(format_json({{"cpu", cpu_name()},
                       {"threads", limits.threads()},
                       {"fma_gflops", gflops},
                       {"read_gb_s", bandwidth}}));
  } else {
    print(fmt::format("{}, {} threads\nFMA peak        {:8.1f} GFLOP/s\nRead bandwidth  {:8.1f} GB/s\n",
                      cpu_name(), limits.threads(), gflops, bandwidth));
  }
  return success;
}

}  // namespace ck::cli
