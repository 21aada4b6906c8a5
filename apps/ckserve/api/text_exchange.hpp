#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "http_api/failure.hpp"
#include "http_api/order.hpp"

namespace ck::http_api {

/// Of the submissions that have ended. A prompt counts once, however many choices it has.
struct Usage {
  int64_t prompt = 0;
  int64_t cached = 0;
  int64_t generated = 0;
  int64_t reasoning = 0;
  int64_t accepted_prediction = 0;
  int64_t rejected_prediction = 0;
};

/// What all formats share: when an exchange begins, ends and fails, and how events are framed.
class TextExchange : public Exchange {
 public:
  size_t model() const final { return order_.model_index; }
  bool streams() const final { return order_.streams; }
  std::vector<Submission> take_submissions() final { return std::move(order_.submissions); }
  std::string update(size_t index, const Generation& generation) final;
  std::string keep_alive() final;
  std::string fail(int status, std::string_view message) final;
  bool done() const final { return done_; }
  Response response() final { return std::move(response_); }

 protected:
  TextExchange(Order order, Dialect dialect);

  /// Each sends its events. `begin` comes once, before any other.
  virtual void begin() = 0;
  virtual void advance(size_t index, const Generation& generation) = 0;
  virtual void idle() = 0;
  virtual void abort(const Failure& failure) = 0;
  /// Gives the whole answer too.
  virtual json::object finish() = 0;

  /// These do nothing unless it streams. A named event's name is its `type`.
  void send_data(const json::value& data);
  void send_named(const json::object& event);
  void send_done();

  /// Its submissions are there only until they are taken.
  const Order& order() const { return order_; }
  size_t choices() const { return ended_.size(); }
  bool has_ended(size_t index) const { return ended_[index]; }
  const Usage& usage() const { return usage_; }

 private:
  void begin_once();
  void count(size_t index, const Generation& generation);

  Order order_;
  Dialect dialect_;
  std::vector<bool> ended_;
  Usage usage_;
  bool begun_ = false;
  bool done_ = false;
  std::string events_;
  Response response_;
};

/// What a text that only grows has gained since the last call.
inline std::string_view take_new(std::string_view text, size_t& taken) {
  return text.substr(std::exchange(taken, text.size()));
}

/// Whether an answer ran out of tokens, or of context.
inline bool was_cut(Finish finish) { return finish == Finish::length || finish == Finish::context; }

}  // namespace ck::http_api
