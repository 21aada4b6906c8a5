#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "service/metrics.hpp"

namespace ck::serve {

/// One model, and the requests that it has taken. Its virtual functions are for the stepping thread.
class Lane {
 public:
  /// Counts as one sequence against the lane's capacity, until it is dropped.
  using Place = std::shared_ptr<void>;

  /// The capacity is in sequences, running or waiting.
  explicit Lane(int64_t capacity) : capacity_(capacity) {}
  virtual ~Lane() = default;

  /// None if the lane is full. While it is not, it takes a request of any size, so that each can be served.
  std::vector<Place> reserve(int64_t sequences);
  ModelMetrics metrics() const;

  /// Drops the requests whose clients have left, and says whether any is left.
  virtual bool prepare() = 0;
  /// Takes one step, and returns its seconds. `others_wait` asks for a short one.
  double step(bool others_wait);

 protected:
  /// A failure ends the requests that it concerns, and is not thrown.
  virtual void compute(bool others_wait) = 0;
  /// Makes `counts` what metrics() gives.
  void publish();

  ModelMetrics counts;

 private:
  int64_t capacity_;
  std::shared_ptr<std::atomic<int64_t>> taken_ = std::make_shared<std::atomic<int64_t>>(0);
  mutable std::mutex mutex_;
  ModelMetrics published_;
};

}  // namespace ck::serve
