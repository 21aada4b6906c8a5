#include "service/lane.hpp"

#include <chrono>

namespace ck::serve {

std::vector<Lane::Place> Lane::reserve(int64_t sequences) {
  const std::lock_guard lock(mutex_);
  if (*taken_ >= capacity_) return {};
  std::vector<Place> places(sequences);
  for (Place& place : places) {
    ++*taken_;
    place = {taken_.get(), [taken = taken_](const void* /*place*/) { --*taken; }};
  }
  return places;
}

ModelMetrics Lane::metrics() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

void Lane::publish() {
  const std::lock_guard lock(mutex_);
  published_ = counts;
}

double Lane::step(bool others_wait) {
  const auto start = std::chrono::steady_clock::now();
  compute(others_wait);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  ++counts.steps;
  counts.step_seconds += seconds;
  publish();
  return seconds;
}

}  // namespace ck::serve
