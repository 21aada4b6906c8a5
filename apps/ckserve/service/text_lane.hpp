#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "generate/generator.hpp"
#include "service/caller.hpp"
#include "service/lane.hpp"
#include "service/task_pool.hpp"

namespace ck::serve {

/// One request for generated text.
struct TextCall {
  struct Sequence {
    /// Null once a stream has had all of it.
    std::shared_ptr<const Request> request;
    size_t tokens_seen = 0;
    bool end_seen = false;
  };

  Caller caller;
  /// One for each sequence that has not ended.
  std::vector<Lane::Place> places;
  std::vector<http_api::Submission> submissions;
  std::vector<Sequence> sequences;
  /// Held while a stream's next bytes are made and written, as its heartbeats come from another thread.
  std::mutex mutex;
  std::unique_ptr<http_api::Exchange> exchange;
};

class TextLane final : public Lane {
 public:
  /// Whole answers are put into words by `writers`, which must outlive the steps.
  TextLane(std::unique_ptr<Generator> generator, int64_t capacity, TaskPool& writers)
      : Lane(capacity), generator_(std::move(generator)), writers_(writers) {}

  /// For the stepping thread. A stream begins only once all its prompts are taken.
  void take(const std::shared_ptr<TextCall>& call);
  bool prepare() override;

 private:
  void compute(bool others_wait) override;
  /// Counts what is new in the sequence, and says whether anything is.
  bool note_news(TextCall& call, TextCall::Sequence& sequence);
  /// Each says whether the call is over.
  bool continue_stream(TextCall& call);
  bool answer_if_whole(const std::shared_ptr<TextCall>& call);
  void fail_call(TextCall& call, std::string_view message);
  /// Cancels the sequences that have not ended, and frees the call's places.
  void release(TextCall& call);
  void count_sequences();

  std::unique_ptr<Generator> generator_;
  TaskPool& writers_;
  std::list<std::shared_ptr<TextCall>> calls_;
};

}  // namespace ck::serve
