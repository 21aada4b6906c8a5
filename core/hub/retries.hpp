// When a request is made again, and after how long.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "hub/http.hpp"

namespace ck::hub {

/// Whether the same request may fare better later.
bool may_pass(const Response& response);
/// The seconds that the server wants us to wait.
std::optional<int64_t> asked_pause(const Response& response);

class Retries {
 public:
  static constexpr int usual = 5;

  explicit Retries(int count = usual) : count_(count) {}

  /// Says why, and waits. False if no try is left, or if the server asks for too long a wait.
  bool pause(std::string_view cause, const Response& response);

 private:
  int count_;
  int used_ = 0;
};

/// Lets a test see the pauses without spending them. An empty function sleeps again.
void replace_sleep(std::function<void(std::chrono::seconds)> sleep);

}  // namespace ck::hub
