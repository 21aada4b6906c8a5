#include <array>

#include "bench.hpp"

namespace ck::cli {
namespace {

int run(const Arguments& arguments) {
  const std::array subcommands{
      Subcommand{"model", "Time prefill and decode", bench_model},
      Subcommand{"train", "Time training steps", bench_train},
      Subcommand{"kernels", "Time each kernel on its conformance cases", bench_kernels},
      Subcommand{"einsum", "Time an einsum, or standard tensor operations", bench_einsum},
      Subcommand{"schema", "Time the masks of JSON Schemas", bench_schema},
      Subcommand{"limits", "Measure this machine's peaks and read bandwidth", bench_limits},
  };
  return dispatch("ckbench", "Measures speed.", subcommands, arguments);
}

}  // namespace
}  // namespace ck::cli

int main(int argc, char** argv) { return ck::cli::run_main("ckbench", argc, argv, ck::cli::run); }
