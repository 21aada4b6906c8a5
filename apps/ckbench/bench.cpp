#include "bench.hpp"

#include <fstream>
#include <random>
#include <string>

namespace ck::cli {

std::vector<int32_t> random_tokens(int64_t count, int64_t vocab) {
  std::minstd_rand random(1);
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % vocab);
  return tokens;
}

// The peak that getrusage gives starts from that of the program that started this one.
int64_t peak_memory() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoll(line.substr(line.find(':') + 1)) * 1024;
  }
  fail("/proc/self/status gives no peak of resident memory");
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
