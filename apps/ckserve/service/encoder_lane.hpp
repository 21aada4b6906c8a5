#pragma once

#include <memory>
#include <vector>

#include "encode/encoder.hpp"
#include "service/caller.hpp"
#include "service/lane.hpp"
#include "service/task_pool.hpp"

namespace ck::serve {

/// One request for vectors or scores.
struct EncoderCall {
  Caller caller;
  Lane::Place place;
  std::unique_ptr<http_api::EncoderExchange> exchange;
};

/// The texts of all open requests share each step.
class EncoderLane final : public Lane {
 public:
  /// Loads the weights. Answers are put into words by `writers`, which must outlive the steps.
  EncoderLane(Engine& engine, int threads, int64_t capacity, TaskPool& writers)
      : Lane(capacity), encoder_(engine, threads), writers_(writers) {}

  /// For the stepping thread.
  void take(std::shared_ptr<EncoderCall> call) { calls_.push_back(std::move(call)); }
  bool prepare() override;

 private:
  void compute(bool others_wait) override;
  void step_jobs();
  void answer(const std::shared_ptr<EncoderCall>& call);

  Encoder encoder_;
  TaskPool& writers_;
  std::vector<std::shared_ptr<EncoderCall>> calls_;
};

}  // namespace ck::serve
