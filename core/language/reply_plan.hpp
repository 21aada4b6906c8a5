#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grammar/grammar.hpp"
#include "language/reply_formats.hpp"
#include "support/json.hpp"

namespace ck {

struct Tool {
  std::string name;
  /// The schema of its arguments.
  Json parameters;
  /// Otherwise they are only held to be an object.
  bool is_enforced = false;
};

/// What a request allows its reply to be.
struct ReplyPlan {
  enum class Choice { none, automatic, required };

  /// Null if the request has no tools.
  const CallFormat* format = nullptr;
  /// Those that may be called. With Choice::none, those that may not.
  std::vector<Tool> tools = {};
  Choice choice = Choice::none;
  bool has_one_call = false;
  /// Of an answer that is no call.
  std::optional<Json> schema = {};
  std::shared_ptr<const grammar::Grammar> grammar = {};
  /// See valid_calls_grammar().
  std::shared_ptr<const grammar::Grammar> valid_calls = {};

  bool may_call() const { return choice != Choice::none; }
  /// Nothing but a call or a value of the schema can complete the reply.
  bool is_forced() const { return schema || choice == Choice::required; }
};

}  // namespace ck
