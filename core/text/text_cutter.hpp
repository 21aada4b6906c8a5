#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ck {

/// Ends a text that comes in pieces before the first of some stop strings, as OpenAI's `stop` does.
class TextCutter {
 public:
  /// Fails on a string that is empty or not UTF-8, and past the limits of StopStrings.
  explicit TextCutter(std::vector<std::string> stops);

  /// The text that cannot be part of a stop string any more. After one has come, there is none.
  std::string push(std::string_view piece);
  /// The text that was held back, once no more will come.
  std::string finish();

  bool stopped() const { return !stop_.empty(); }
  /// The one that has come.
  const std::string& stop() const { return stop_; }
  bool would_stop(std::string_view piece) const;

 private:
  size_t first_stop_in(std::string_view text) const;

  std::vector<std::string> stops_;
  std::string held_;
  std::string stop_;
};

}  // namespace ck
