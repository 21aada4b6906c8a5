#pragma once

#include <string>
#include <string_view>

#include "http_api/text_exchange.hpp"

namespace ck::http_api {

/// An answer that is a list of choices, as OpenAI's chats and completions are.
class ChoiceExchange : public TextExchange {
 protected:
  struct Names {
    std::string_view id_prefix, whole, chunk;
  };

  ChoiceExchange(Order order, const Names& names);

  /// A chunk's choice that adds nothing.
  virtual json::object empty_choice(size_t index) const = 0;

  void send_choice(json::object choice);
  /// Gives the whole answer its choice of this index.
  void keep_choice(size_t index, json::object choice) { kept_[index] = std::move(choice); }

 private:
  void idle() final;
  void abort(const Failure& failure) final;
  json::object finish() final;

  json::object envelope(std::string_view object, json::array items) const;
  json::object usage_json() const;

  Names names_;
  std::string id_;
  int64_t created_ = unix_time();
  json::array kept_;
};

std::string_view finish_reason_of(const Generation& generation);
/// JSON has no infinity, so a token that cannot come gets OpenAI's -9999.
double finite_logprob(float logprob);

}  // namespace ck::http_api
