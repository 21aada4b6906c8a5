#include "language/call_writer.hpp"

#include <algorithm>

#include <boost/json/value.hpp>

#include "language/chat_draft.hpp"

namespace ck {
namespace {

std::string python_arguments(const boost::json::object& arguments) {
  std::string text;
  for (const auto& [key, value] : arguments) {
    const std::string written = value.is_null()    ? "None"
                                : !value.is_bool() ? spaced_json(value)
                                : value.get_bool() ? "True"
                                                   : "False";
    text.append(text.empty() ? "" : ", ").append(key).append("=").append(written);
  }
  return '(' + text + ')';
}

}  // namespace

std::string write_calls(const CallFormat& format, const boost::json::array& calls, std::string_view fence) {
  std::string text;
  const auto write_pattern = [&](std::string pattern) {
    std::erase(pattern, '~');
    text.append(fence).append(pattern).append(fence);
  };
  for (const boost::json::value& call : calls) {
    const bool is_first = &call == &calls.front();
    const bool is_listed = !is_first && !format.separator.empty();
    write_pattern((is_listed ? format.separator : (is_first ? "" : "\n") + format.openers[0]) + format.head);
    text += call.at("function").at("name").as_string();
    write_pattern(format.middles[0]);
    const boost::json::object& arguments = call.at("function").at("arguments").as_object();
    text += format.notation == Notation::python ? python_arguments(arguments) : spaced_json(arguments);
    write_pattern(format.tails[0]);
  }
  write_pattern(format.closer);
  return text;
}

RenderedChat without_fences(const RenderedChat& chat, std::string_view fence) {
  RenderedChat plain;
  size_t done = 0;
  for (const auto& [begin, end] : chat.from_messages) {
    plain.text.append(chat.text, done, begin - done);
    std::string_view rest = std::string_view(chat.text).substr(begin, end - begin);
    for (bool is_fenced = false; !rest.empty(); is_fenced = !is_fenced) {
      const std::string_view piece = rest.substr(0, rest.find(fence));
      if (!is_fenced && !piece.empty())
        plain.from_messages.emplace_back(plain.text.size(), plain.text.size() + piece.size());
      plain.text += piece;
      rest.remove_prefix(std::min(piece.size() + fence.size(), rest.size()));
    }
    done = end;
  }
  plain.text.append(chat.text, done);
  return plain;
}

}  // namespace ck
