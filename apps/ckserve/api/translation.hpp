#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http_api/served_model.hpp"
#include "http_api/wire.hpp"

namespace ck::http_api {

/// A client's request, put into the one form that read_request() takes. Each `from` is the place in the
/// client's request that a part came from, so that a refusal names what the client sent.
class Translation {
 public:
  /// Keeps every key but `own`, so that settings such as `seed` and `top_k` work on each route.
  Translation(const Json& body, std::initializer_list<std::string_view> own);

  void set(std::string_view key, json::value value, std::string from);
  /// Sets `key` if there is a value.
  void copy(std::string_view key, const std::optional<Json>& value, std::string from);
  /// Gives the template an argument, unless the client has given it too.
  void suggest_argument(std::string_view name, json::value value);
  void set_schema(const Json& schema, const std::string& from);
  /// `tool` has a function's `description` and `strict`, and its parameters as `schema_key`.
  void add_tool(std::string_view name, const Json& tool, std::string_view schema_key,
                const std::string& from);

  /// Begins the list of messages.
  void begin_messages(std::string from);
  /// These go on with the last message if it has the same role, in a new paragraph, since many templates
  /// insist on turns.
  void add_text(std::string_view role, std::string_view text, const std::string& from);
  void add_reasoning(std::string_view text, const std::string& from);
  void add_call(std::string_view id, std::string_view name, std::string_view arguments,
                const std::string& from);
  void add_result(std::string_view call_id, std::string_view text, const std::string& from);
  /// If the last message is text of the assistant's, the answer goes on from it.
  void continue_last_answer();

  PreparedRequest read(const ServedModel& model) const;

 private:
  struct Source {
    std::string place, from;
    /// Whether what lies within has the same keys in both forms.
    bool is_copy;
  };

  json::array& list(std::string_view key);
  json::object& new_message(std::string_view role, const std::string& from);
  json::object& message_of(std::string_view role, const std::string& from);
  std::string clients_place(const std::string& place) const;

  json::object request_;
  std::vector<Source> sources_;
};

}  // namespace ck::http_api
