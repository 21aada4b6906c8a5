// The subcommands of ckbench.
#pragma once

#include <algorithm>
#include <vector>

#include <boost/json/value.hpp>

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

/// How near some work came to the limit that bounds it, by the median of each limit over `roofs`.
class ShareOfLimit {
 public:
  ShareOfLimit(const Work& work, double seconds, const std::vector<Roof>& roofs);

  /// Such as ", 70% of the FMA peak (180.0 GFLOP/s)". Empty if there is no roof.
  std::string text() const;
  /// PHASE_share_of_limit and PHASE_limit, if there is a roof.
  void add_to(boost::json::object& result, const std::string& phase) const;

 private:
  const Limit* limit_ = nullptr;
  double rate_ = 0;
  double share_ = 0;
};

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace ck::cli
