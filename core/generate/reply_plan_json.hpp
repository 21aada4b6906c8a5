#pragma once

#include <optional>

#include "language/reply_plan.hpp"
#include "support/json.hpp"

namespace ck {

inline constexpr size_t max_tools = 1024;
inline constexpr size_t max_tool_name_bytes = 128;

/// Of a request's `tools`, `tool_choice`, `parallel_tool_calls` and `response_format`, which takes the place
/// of `schema`. The plan still lacks what depends on the model: its format and its grammar.
ReplyPlan read_plan(const Json& request, std::optional<Json> schema);

}  // namespace ck
