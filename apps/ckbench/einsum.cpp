#include <cstring>
#include <random>

#include <boost/json/value.hpp>

#include "bench.hpp"
#include "common/compute_options.hpp"
#include "common/einsum_arguments.hpp"
#include "einsum/tensor_operation.hpp"
#include "host/cpu.hpp"
#include "host/resources.hpp"
#include "loops/optimizer.hpp"
#include "runtime/session.hpp"
#include "support/json_format.hpp"

namespace ck::cli {
namespace {

using einsum::FirstTouch;
using loops::Configuration;

struct EinsumRequest {
  EinsumArguments einsum;
  int64_t repeat = 5;
  double seconds = 0.5;
  ComputeOptions compute;
};

struct Result {
  std::string name;
  double flops;
  /// Of the fastest run, which is the least disturbed.
  double seconds;
  double median_seconds;
  /// Measured next to the runs, as a machine's speed drifts.
  double fma_gflops;
};

// Values repeat, as making hundreds of millions would take longer than the timing.
void fill_randomly(std::span<std::byte> memory, DType dtype) {
  constexpr int64_t period = 4099;
  std::minstd_rand random(1);
  std::vector<float> values(period);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  std::vector<std::byte> bytes(byte_size(dtype, period));
  convert(DType::fp32, values.data(), dtype, bytes.data(), period);
  for (size_t at = 0; at < memory.size(); at += bytes.size())
    std::memcpy(&memory[at], bytes.data(), std::min(bytes.size(), memory.size() - at));
}

Result measure(std::string name, double flops, const EinsumRequest& request,
               const std::function<void()>& run) {
  Limits limits(request.compute.threads);
  const double peak = limits.peak(&Roof::fma_gflops);
  run();
  std::vector<double> runs;
  for (double total = 0; std::ssize(runs) < request.repeat || total < request.seconds;)
    total += runs.emplace_back(seconds_for(run));
  return {std::move(name), flops, std::ranges::min(runs), median(runs),
          std::max(peak, limits.peak(&Roof::fma_gflops))};
}

Result time_einsum(const EinsumRequest& request, BackendSet backends) {
  Engine engine(request.einsum.graph(), nullptr, std::move(backends));
  Session session(engine, request.compute.threads);
  const std::shared_ptr<Program> program = session.compile({});
  for (const Buffer& buffer : engine.graph().buffers) {
    if (buffer.role == Role::input) fill_randomly(program->buffer(buffer.name), buffer.dtype);
  }
  double flops = 0;
  for (const PlannedNode& planned : program->plan().nodes) flops += planned.op.flops();
  return measure(request.einsum.notation, flops, request, [&] { program->run(); });
}

struct StandardCase {
  const char* name;
  Configuration configuration;
  einsum::Primitives primitives;
};

std::vector<StandardCase> standard_cases(int threads) {
  using enum loops::DimType;
  using enum loops::ExecType;
  const Configuration gemm{{m, n, k, m, n, k},        {shared, seq, seq, prim, prim, prim},
                           {32, 32, 8, 32, 32, 32},   {8192, 0, 1024, 1, 0, 32},
                           {0, 8192, 1024, 0, 32, 1}, {32768, 1024, 0, 1, 32, 0}};
  Configuration batch_reduce = gemm;
  batch_reduce.exec_types[2] = prim;
  Configuration square{{m, n, k},    {seq, seq, seq}, {1600, 1600, 1600},
                       {1, 0, 1600}, {0, 1600, 1},    {1, 1600, 0}};
  loops::optimize(square, {.thread_target = threads});
  return {{"GEMM", gemm, {FirstTouch::none}},
          {"batch-reduce GEMM", batch_reduce, {FirstTouch::none}},
          {"zero, batch-reduce GEMM, ReLU", batch_reduce, {.last_touch = CK_FUNCTION_RELU}},
          {"1600 cubed, optimised", square, {}}};
}

std::vector<Result> time_standard_cases(const EinsumRequest& request, const BackendSet& backends) {
  Workers workers(request.compute.threads);
  const int64_t bytes = byte_size(request.einsum.dtype, 1600 * 1600);
  const Pages memory(3 * bytes, Pages::Size::huge);
  const std::span<std::byte> all(memory.data(), 3 * bytes);
  fill_randomly(all, request.einsum.dtype);
  const einsum::Tensors tensors{all.first(bytes), all.subspan(bytes, bytes), all.last(bytes)};
  std::vector<Result> results;
  for (const auto& [name, configuration, primitives] : standard_cases(workers.count())) {
    loops::Dimensions dimensions = loops::to_dimensions(configuration);
    einsum::TensorOperation operation(dimensions, request.einsum.dtype, primitives, backends, workers);
    loops::join_remainders(dimensions);
    double flops = 2;
    for (const loops::Dimension& dimension : dimensions) flops *= static_cast<double>(dimension.size);
    results.push_back(measure(name, flops, request, [&] { operation.run(tensors); }));
  }
  return results;
}

void print_results(const std::vector<Result>& results, const ComputeOptions& compute) {
  const int threads = thread_count(compute.threads);
  boost::json::array rows;
  std::string table = fmt::format("{}, {} threads\n{:>10} {:>9} {:>8} {:>8}\n", cpu_name(), threads, "ms",
                                  "GFLOP/s", "of peak", "median");
  for (const auto& [name, flops, seconds, median_seconds, peak] : results) {
    const double gflops = flops / seconds / 1e9;
    rows.push_back({{"case", name},
                    {"fastest_seconds", seconds},
                    {"median_seconds", median_seconds},
                    {"gflops", gflops},
                    {"fma_gflops", peak}});
    table += fmt::format("{:10.3f} {:9.1f} {:7.0f}% {:7.0f}%  {}\n", seconds * 1e3, gflops,
                         100 * gflops / peak, 100 * flops / median_seconds / 1e9 / peak, name);
  }
  print(compute.json ? format_json({{"cpu", cpu_name()}, {"threads", threads}, {"cases", rows}}) : table);
}

}  // namespace

int bench_einsum(const Arguments& arguments) {
  CommandLine line("ckbench einsum [SPEC --dims a=3,b=4]",
                   "Times an einsum, or without SPEC four standard lists of loops, beside the FMA peak.");
  EinsumRequest request;
  request.einsum.add_to(line);
  line.integer("repeat", request.repeat, 1, max_count,
               "The fewest runs, of which the fastest counts. Default: 5");
  line.real("seconds", request.seconds, 0, 60, "Go on for at least this long. Default: 0.5");
  request.compute.add_kernel_options_to(line);
  if (!line.parse(arguments)) return success;
  const BackendSet backends = select_backends(request.compute.backend, request.compute.strict);
  print_results(request.einsum.notation.empty() ? time_standard_cases(request, backends)
                                                : std::vector{time_einsum(request, backends)},
                request.compute);
  return success;
}

}  // namespace ck::cli
