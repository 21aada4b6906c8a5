#include "api/news.hpp"

#include <boost/json/value.hpp>

#include "api/boundary.hpp"
#include "generate/request_json.hpp"
#include "support/json_format.hpp"

namespace ck::api {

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
  const ck_status status = result.error ? guard([&] { std::rethrow_exception(result.error); }) : CK_OK;
  std::string whole;
  if (result.ended) {
    whole = format_json(result.error ? error_to_json(ck_last_error()) : to_json(result));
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
