#include "text/text_cutter.hpp"

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/text_file.hpp"
#include "text/stop_strings.hpp"

namespace ck {

TextCutter::TextCutter(std::vector<std::string> stops) : stops_(std::move(stops)) {
  if (stops_.size() > StopStrings::max_count)
    fail("there are {} stop strings, over the limit of {}", stops_.size(), StopStrings::max_count);
  for (const std::string& stop : stops_) {
    if (stop.empty() || stop.size() > StopStrings::max_bytes)
      fail("a stop string must have 1 to {} bytes, not {}", StopStrings::max_bytes, stop.size());
    about("a stop string", [&] { check_utf8(stop); });
  }
}

std::string TextCutter::push(std::string_view piece) {
  if (stopped()) return {};
  held_ += piece;
  if (const size_t stop = first_stop_in(held_); stop != std::string::npos) {
    const auto has_come = [&](const std::string& text) {
      return held_.compare(stop, text.size(), text) == 0;
    };
    stop_ = *std::ranges::find_if(stops_, has_come);
    return finish().substr(0, stop);
  }
  std::string_view rest = held_;
  const auto may_follow = [&](const std::string& stop) { return stop.starts_with(rest); };
  while (!rest.empty() && std::ranges::none_of(stops_, may_follow)) rest.remove_prefix(1);
  std::string safe = held_.substr(0, held_.size() - rest.size());
  held_.erase(0, safe.size());
  return safe;
}

std::string TextCutter::finish() { return std::exchange(held_, {}); }

bool TextCutter::would_stop(std::string_view piece) const {
  return first_stop_in(held_ + std::string(piece)) != std::string::npos;
}

size_t TextCutter::first_stop_in(std::string_view text) const {
  size_t first = std::string::npos;
  for (const std::string& stop : stops_) first = std::min(first, text.find(stop));
  return first;
}

}  // namespace ck
