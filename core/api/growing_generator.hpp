#pragma once

#include <list>
#include <memory>
#include <optional>

#include "generate/generator.hpp"

namespace ck::api {

/// A generator that is made again with a longer context when a request needs one. That request, and all that
/// come after it, wait until the earlier ones have ended.
class GrowingGenerator {
 public:
  /// One request. Its result is empty while it waits.
  class Ticket {
   public:
    const Generation& result() const { return started_ ? started_->result() : unstarted_; }

   private:
    friend class GrowingGenerator;
    PreparedRequest request_;
    std::shared_ptr<const Request> started_;
    Generation unstarted_;
  };

  /// It starts with the context of `options`, and may reach `most_context`. Loads the weights.
  GrowingGenerator(TextModel model, const GeneratorOptions& options, int64_t most_context);

  /// As Generator's.
  std::shared_ptr<Ticket> submit(PreparedRequest request);
  void cancel(Ticket& ticket);
  void step();

 private:
  int64_t context() const { return options_.scheduling.context; }
  int64_t context_needed(const PreparedRequest& request) const;
  void open(int64_t context);
  void grow();
  void start(Ticket& ticket);

  TextModel model_;
  GeneratorOptions options_;
  /// The context here is the most that it may reach.
  ModelSizes sizes_;
  /// Absent after a failure to grow.
  std::optional<Generator> generator_;
  std::list<std::shared_ptr<Ticket>> waiting_;
};

}  // namespace ck::api
