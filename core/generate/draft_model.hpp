#pragma once

#include <memory>
#include <string>

#include "generate/drafter.hpp"
#include "generate/scheduler.hpp"
#include "language/language.hpp"

namespace ck {

/// An engine with its text side. Both must outlive what they are given to.
struct TextModel {
  Engine* engine = nullptr;
  const Language* language = nullptr;
};

/// A small model that guesses for a large one. Its own prefix cache holds what it has read of each request.
class DraftModel {
 public:
  /// `options` are those of the target. Fails unless the two mean the same by their token ids.
  DraftModel(TextModel draft, TextModel target, int64_t target_vocab, const SchedulerOptions& options);

  void load_weights() { scheduler_.load_weights(); }
  /// For one request. With `ngrams`, a likely match in the context saves running the model.
  std::unique_ptr<Drafter> new_drafter(bool ngrams, std::string cache_salt = {});

 private:
  Scheduler scheduler_;
  int64_t shared_vocab_;
  /// The time of one of its steps, in steps of the target.
  double effort_;
};

}  // namespace ck
