// The subcommands of ckbench.
#pragma once

#include <algorithm>
#include <vector>

#include "common/command_line.hpp"
#include "common/limits.hpp"

namespace ck::cli {

int bench_model(const Arguments& arguments);
int bench_train(const Arguments& arguments);
int bench_kernels(const Arguments& arguments);
int bench_einsum(const Arguments& arguments);
int bench_schema(const Arguments& arguments);
int bench_limits(const Arguments& arguments);

std::vector<int32_t> random_tokens(int64_t count, int64_t vocab);
/// Of this process, in bytes.
int64_t peak_memory();
/// Such as ", 70% of the limit of 180.0". Empty if no limit was measured.
std::string share_of_limit(double rate, const std::vector<double>& limits);

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace ck::cli
