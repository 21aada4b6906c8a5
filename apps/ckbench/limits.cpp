#include <boost/json/value.hpp>

#include "bench.hpp"
#include "common/compute_options.hpp"
#include "host/cpu.hpp"
#include "support/json_format.hpp"

namespace ck::cli {

int bench_limits(const Arguments& arguments) {
  CommandLine line(
      "ckbench limits",
      "Measures the peaks of arithmetic, which bound prefill, and the read bandwidth, which bounds decode.");
  ComputeOptions compute;
  line.section("Computing");
  compute.add_threads_and_json_to(line);
  if (!line.parse(arguments)) return success;

  Limits limits(compute.threads);
  const Roof roof = limits.roof();
  boost::json::object result{{"cpu", cpu_name()}, {"threads", limits.threads()}};
  std::string text = fmt::format("{}, {} threads\n", cpu_name(), limits.threads());
  for (const Limit& limit : all_limits) {
    if (roof.*limit.rate == 0) continue;
    result[limit.key] = roof.*limit.rate;
    text += fmt::format("{:<16}{:8.1f} {}\n", limit.name, roof.*limit.rate, limit.unit);
  }
  print(compute.json ? format_json(result) : text);
  return success;
}

}  // namespace ck::cli
