#pragma once

#include <random>

#include "inputs.hpp"

namespace ck::fuzz {

/// Changes a JSON object value by value, and other text word by word, so that most results get past the
/// syntax. The rest of the time it leaves the bytes to libFuzzer.
class Mutator {
 public:
  Mutator(std::vector<std::string> seeds, std::vector<std::string> words);

  std::string mutate(std::string input, unsigned seed);

 private:
  size_t below(size_t count) { return random_() % count; }
  auto& pick(auto& items) { return items[below(items.size())]; }

  /// Any value within `root`. Those near the top come up as often as the items of a long list together.
  json::value& pick_value(json::value& root);
  json::value new_value(json::value& root);
  void change_value(json::value& value, json::value& root);
  void change_list(json::array& list, json::value& root);
  void change_object(json::object& object, json::value& root);
  void change_number(json::value& number);
  void change_text(std::string& text);

  std::vector<std::string> words_;
  /// The seeds, as material to graft.
  std::vector<std::string> texts_;
  std::vector<json::value> documents_;
  std::mt19937 random_;
};

}  // namespace ck::fuzz
