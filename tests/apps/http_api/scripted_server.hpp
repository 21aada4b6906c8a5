// Sends requests to the routes, and answers them with a model that says what it is told to.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "helpers/testing.hpp"
#include "http_api/routes.hpp"

namespace ck::test {

namespace json = boost::json;

json::value parsed(std::string_view text);
/// What lies at a JSON pointer, as compact JSON, or "absent".
std::string at(const json::value& value, std::string_view pointer);
std::string text_at(const json::value& value, std::string_view pointer);
/// An object with further members, which are written without their braces.
std::string with(std::string_view object, std::string_view members);

struct Event {
  std::string name;
  /// The string "[DONE]" for OpenAI's last.
  json::value data;
};
/// Requires the framing of server-sent events.
std::vector<Event> events_of(std::string_view stream);

struct ScriptedServer {
  static constexpr int64_t vocab = 484;
  static constexpr int64_t context = 700;
  static constexpr int64_t cached = 3;

  /// It has one model, "tiny".
  ScriptedServer();

  const Tokenizer& tokenizer() const { return *models.front().language->tokenizer(); }
  std::unique_ptr<http_api::Exchange> open(std::string_view path, std::string_view body) const;
  /// The text of the first prompt, with its special tokens.
  std::string prompt(std::string_view path, std::string_view body) const;
  RequestSettings settings(std::string_view path, std::string_view body) const;

  /// The model says `reply`, and ends its turn.
  json::value whole(std::string_view path, std::string_view body, std::string_view reply) const;
  /// The same with "stream": true. The exchange hears of it after every `stride` tokens.
  std::vector<Event> stream(std::string_view path, std::string_view body, std::string_view reply,
                            size_t stride = 1) const;

  /// For a request that needs no model's work. It is a GET if there is no body.
  json::value ask(std::string_view path, std::string_view body = {}, int status = 200) const;
  /// The message of a 400.
  std::string refusal(std::string_view path, std::string_view body) const;

  std::vector<http_api::ServedModel> models;

 private:
  std::string run(http_api::Exchange& exchange, std::string_view reply, size_t stride) const;
};

inline constexpr std::string_view two_calls =
    "<think>Both.</think>I will look.\n<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": "
    "\"Köln\"}}\n"
    "</tool_call>\n<tool_call>\n{\"name\": \"clock\", \"arguments\": {}}\n</tool_call>";

}  // namespace ck::test
