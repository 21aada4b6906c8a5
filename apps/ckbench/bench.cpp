#include "bench.hpp"

#include <sys/resource.h>

#include <random>

namespace ck::cli {

std::vector<int32_t> random_tokens(int64_t count, int64_t vocab) {
  std::minstd_rand random(1);
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % vocab);
  return tokens;
}

int64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

std::string share_of_limit(double rate, const std::vector<double>& limits) {
  if (limits.empty()) return {};
  return fmt::format(", {:.0f}% of the limit of {:.1f}", 100 * rate / median(limits), median(limits));
}

}  // namespace ck::cli
