#include "hub/retries.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "support/error.hpp"
#include "support/interruption.hpp"

namespace ck::hub {
namespace {

constexpr std::array passing_statuses{408L, 429L, 500L, 502L, 503L, 504L};
constexpr int64_t longest_back_off = 8;
/// Twice the window of the hub's rate limits.
constexpr int64_t longest_pause = 600;

std::function<void(std::chrono::seconds)> other_sleep;

/// The header is such as `"resolvers";r=0;t=55`: no request remains for 55 seconds, rounded down.
std::optional<int64_t> rate_limit_pause(std::string header) {
  std::erase(header, ' ');
  constexpr std::string_view used_up = ";r=0;t=";
  const size_t found = header.find(used_up);
  if (found == std::string::npos) return std::nullopt;
  const auto seconds = leading_count(std::string_view(header).substr(found + used_up.size()));
  return seconds && *seconds < longest_pause ? *seconds + 1 : seconds;
}

}  // namespace

bool may_pass(const Response& response) {
  if (response.header("x-error-code") == "EgressLimitReached") return false;
  return response.passing || std::ranges::find(passing_statuses, response.status) != passing_statuses.end();
}

std::optional<int64_t> asked_pause(const Response& response) {
  if (response.status == 429) {
    if (const auto seconds = rate_limit_pause(std::string(response.header("ratelimit")))) return seconds;
  }
  const std::string_view after = response.header("retry-after");
  if (const auto seconds = leading_count(after)) return seconds;
  return seconds_until(after);
}

bool Retries::pause(std::string_view cause, const Response& response) {
  const int64_t back_off = std::min(int64_t{1} << used_, longest_back_off);
  const std::chrono::seconds wait(std::max<int64_t>(asked_pause(response).value_or(back_off), 1));
  if (used_ == count_ || wait.count() > longest_pause) return false;
  ++used_;
  notify(fmt::format("{}; trying again in {} s ({} of {})", cause, wait.count(), used_, count_));
  other_sleep ? other_sleep(wait) : sleep_unless_interrupted(wait);
  return true;
}

void replace_sleep(std::function<void(std::chrono::seconds)> sleep) { other_sleep = std::move(sleep); }

}  // namespace ck::hub
