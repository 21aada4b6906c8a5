#include "transcript.hpp"

#include <span>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "generate/request_json.hpp"

namespace ck::cli {
namespace {

boost::json::object chat_message(std::string_view role, std::string_view content) {
  return {{"role", role}, {"content", content}};
}

boost::json::array messages_from(const Transcript& transcript, size_t first) {
  boost::json::array messages;
  if (transcript.system) messages.push_back(chat_message("system", *transcript.system));
  for (const Transcript::Turn& turn : std::span(transcript.turns).subspan(first)) {
    messages.push_back(chat_message("user", turn.question));
    boost::json::object answer = chat_message("assistant", turn.answer);
    if (!turn.reasoning.empty()) answer["reasoning_content"] = turn.reasoning;
    messages.push_back(std::move(answer));
  }
  return messages;
}

}  // namespace

PreparedRequest Transcript::request_for(std::string_view question, size_t first, const Language& language,
                                        const RequestSettings& settings) const {
  boost::json::object request;
  if (language.chats()) {
    request["messages"].emplace_array() = messages_from(*this, first);
    request["messages"].get_array().push_back(chat_message("user", question));
  } else {
    request["prompt"] = question;
  }
  return read_request(Json::parse(boost::json::serialize(request), "the prompt"), language, settings);
}

void Transcript::save(const fs::path& path) const {
  OutputFile file(path);
  file.write(boost::json::serialize(boost::json::object{{"messages", messages_from(*this, 0)}}) + "\n");
  file.commit();
}

}  // namespace ck::cli
