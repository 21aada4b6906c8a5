#include "hub/arrival.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/progress.hpp"
#include "support/text_file.hpp"

namespace ck::hub {
namespace {

bool is_web_page(std::string_view start) {
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  return mistaken_format(start).ends_with("web page");
}

}  // namespace

Placement placement_of(const Response& response) {
  // A server that cannot resume answers with the whole file.
  if (response.status != 206) return {0, response.length()};
  const std::string_view range = response.header("content-range");  // bytes 10-19/20
  const auto number_after = [&](char mark) {
    const size_t found = range.find(mark);
    return found == std::string_view::npos ? std::nullopt : leading_count(range.substr(found + 1));
  };
  return {number_after(' '), number_after('/')};
}

Arrival::Arrival(std::string file, std::optional<int64_t> size, GrowingFile& partial)
    : file_(std::move(file)), size_(size), partial_(partial) {
  if (size_ && partial_.size() > *size_) partial_.truncate(0);
}

Response Arrival::request(HttpClient& http, const std::string& url) {
  fault_.clear();
  bool started = false;
  std::optional<Progress> progress;
  Response response = http.get(url, partial_.size(), [&](const Response& head, std::string_view bytes) {
    if (!started) {
      if (!accept(head, bytes)) return false;
      started = true;
      if (size_) progress.emplace(file_, *size_, Progress::Unit::bytes, partial_.size());
    }
    if (size_ && std::ssize(bytes) > *size_ - partial_.size()) {
      partial_.truncate(0);
      fault_ = "the server sent more than it had announced";
      return false;
    }
    partial_.append(bytes);
    if (progress) progress->update(partial_.size());
    return true;
  });
  // Where no size is stated, only the end of the body tells it.
  if (!size_ && response.succeeded() && (started || accept(response, "")))
    size_ = size_.value_or(partial_.size());
  if (fault_.empty()) fault_ = response.failure.empty() ? "the server sent no more" : response.failure;
  return response;
}

std::string Arrival::extent() const {
  return size_ ? fmt::format("{} of {} bytes", partial_.size(), *size_)
               : fmt::format("{} bytes", partial_.size());
}

bool Arrival::accept(const Response& response, std::string_view start) {
  const auto [offset, total] = placement_of(response);
  // The file itself may start with a tag, or have one where it is resumed.
  const bool as_announced =
      size_ && total == size_ && !response.header("content-type").starts_with("text/html");
  if (response.status != 206 && !as_announced && is_web_page(start)) {
    fault_ = "the server sent a web page, as a proxy does that wants a login";
  } else if (size_ && total && total != size_) {
    fault_ = fmt::format("the server sent a file of {} bytes", *total);
  } else if (!offset || *offset > partial_.size()) {
    fault_ = "the server sent another part than was asked for";
  } else {
    if (total) size_ = total;
    partial_.truncate(*offset);
  }
  return fault_.empty();
}

}  // namespace ck::hub
