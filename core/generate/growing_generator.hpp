#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "generate/generator.hpp"

namespace ck {

/// The usual context, or as much more as the prompt and its answer need. An answer without a limit gets at
/// least half of the usual one.
int64_t context_to_hold(int64_t prompt_size, std::optional<int64_t> answer_size);

/// A generator that is made again with a longer context when a request needs one. That request, and all that
/// come after it, wait until the earlier ones have ended. Each is held to its own context_to_hold(), so that
/// no answer depends on the others.
///
/// largest_context() needs no waiting, but its cache counts as taken, and leaves less for other models.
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

  /// Makes a generator with that context, and loads its weights.
  using Open = std::function<std::unique_ptr<Generator>(int64_t context)>;

  /// Without `fixed_context` it may reach the model's window, as far as the memory allows.
  GrowingGenerator(TextModel model, std::optional<int64_t> fixed_context, Open open);

  /// As Generator's.
  std::shared_ptr<Ticket> submit(PreparedRequest request);
  void cancel(Ticket& ticket);
  void step();
  /// Those that have not ended.
  int64_t requests() const { return started() + std::ssize(waiting_); }

 private:
  int64_t started() const { return generator_ ? generator_->scheduler().jobs() : 0; }
  int64_t context_of(const PreparedRequest& request) const;
  void reopen(int64_t context);
  void grow(int64_t needed);
  void start(Ticket& ticket);
  void start_waiting();

  const Language& language_;
  Open open_;
  /// That of the generator, and the least that a request gets.
  int64_t context_;
  int64_t first_context_ = context_;
  /// Absent after a failure to grow.
  std::unique_ptr<Generator> generator_ = open_(context_);
  /// The context here is the most that it may reach.
  ModelSizes sizes_;
  std::list<std::shared_ptr<Ticket>> waiting_;
};

}  // namespace ck
