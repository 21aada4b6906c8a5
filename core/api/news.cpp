#include "api/news.hpp"

#include <tuple>

#include <boost/json/value.hpp>

#include "api/boundary.hpp"
#include "generate/request_json.hpp"
#include "support/json_format.hpp"

namespace ck::api {
namespace {

/// The status and the JSON of a request's last update. Its failure is not the poll's, nor ck_last_error()'s.
std::pair<ck_status, std::string> ending_of(const Generation& result) {
  if (!result.error) return {CK_OK, format_json(to_json(result))};
  try {
    std::rethrow_exception(result.error);
  } catch (...) {
    const Failure failure = current_failure();
    return {failure.status, format_json(error_to_json(failure.message))};
  }
}

}  // namespace

Told Told::all_of(const Generation& result) {
  return {.tokens = result.tokens.size(),
          .text = result.text.size(),
          .reasoning = result.reasoning.size(),
          .content = result.content.size(),
          .calls = result.calls.size(),
          .arguments = result.calls.empty() ? 0 : result.calls.back().arguments.size()};
}

News::News(uint64_t request, const Generation& result, const Told& told)
    : tokens_(result.tokens.begin() + static_cast<ptrdiff_t>(told.tokens), result.tokens.end()) {
  add_calls(result, told);
  ck_status status = CK_OK;
  std::string whole;
  if (result.ended) {
    std::tie(status, whole) = ending_of(result);
    whole.pop_back();
  }
  update_ = {.struct_size = sizeof update_,
             .request = request,
             .tokens = tokens_.data(),
             .token_count = tokens_.size(),
             .text = keep(result.text.substr(told.text)),
             .text_bytes = result.text.size() - told.text,
             .result = result.ended ? keep(std::move(whole)) : nullptr,
             .status = status,
             .reasoning = keep(result.reasoning.substr(told.reasoning)),
             .reasoning_bytes = result.reasoning.size() - told.reasoning,
             .content = keep(result.content.substr(told.content)),
             .content_bytes = result.content.size() - told.content,
             .calls = call_list_.data(),
             .call_count = call_list_.size()};
}

void News::add_calls(const Generation& result, const Told& told) {
  for (size_t index = told.calls == 0 ? 0 : told.calls - 1; index < result.calls.size(); ++index) {
    const ToolCall& call = result.calls[index];
    const bool is_known = index < told.calls;
    if (is_known && call.arguments.size() == told.arguments) continue;
    calls_.push_back({.struct_size = sizeof(ck_tool_call_update),
                      .index = index,
                      .id = keep(call.id),
                      .name = keep(call.name),
                      .arguments = keep(call.arguments.substr(is_known ? told.arguments : 0))});
    call_list_.push_back(&calls_.back());
  }
}

}  // namespace ck::api
