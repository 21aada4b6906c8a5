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

ShareOfLimit::ShareOfLimit(const Work& work, double seconds, const std::vector<Roof>& roofs) {
  if (roofs.empty()) return;
  Roof roof;
  for (const Limit& limit : all_limits) {
    std::vector<double> rates(roofs.size());
    std::ranges::transform(roofs, rates.begin(), limit.rate);
    roof.*limit.rate = median(rates);
  }
  const Bound bound = roof.bound(work);
  limit_ = bound.limit;
  rate_ = roof.*limit_->rate;
  share_ = bound.seconds / seconds;
}

std::string ShareOfLimit::text() const {
  if (limit_ == nullptr) return {};
  return fmt::format(", {:.0f}% of the {} ({:.1f} {})", 100 * share_, limit_->name, rate_, limit_->unit);
}

void ShareOfLimit::add_to(boost::json::object& result, const std::string& phase) const {
  if (limit_ == nullptr) return;
  result[phase + "_share_of_limit"] = share_;
  result[phase + "_limit"] = limit_->key;
}

}  // namespace ck::cli
