// adapter_config.json, with the meaning that PEFT gives it. A module is named as in transformers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/adapter/pattern.hpp"
#include "support/json.hpp"

namespace ck::peft {

inline constexpr int64_t max_adapter_rank = 4096;
/// In each list of names or patterns.
inline constexpr size_t max_adapter_names = 4096;

/// A list of the ends of modules' names, or one regular expression for the whole name.
struct ModuleSet {
  std::vector<std::string> endings;
  std::optional<Pattern> pattern;

  bool contains(const std::string& module) const;
};

/// The first pattern that matches a module gives its value.
template <class T>
struct ByModule {
  T usual;
  std::vector<std::pair<Pattern, T>> exceptions;

  T of(const std::string& module) const {
    for (const auto& [pattern, value] : exceptions) {
      if (pattern.matches(module)) return value;
    }
    return usual;
  }
};

class AdapterSettings {
 public:
  /// Refuses by name any setting that would change the result and is not followed.
  explicit AdapterSettings(const Json& config);

  int64_t rank_of(const std::string& module) const { return ranks_.of(module); }
  /// The factor of B(A(x)).
  double scale_of(const std::string& module) const;
  /// Whether a linear or embedding module gets A and B. Empty if the config leaves that to the family.
  /// `is_inner_linear` is false for tables and the head.
  std::optional<bool> targets(const std::string& module, int layer, bool is_inner_linear) const;
  /// Whether the adapter has its own copy of the module.
  bool saves(const std::string& module) const;
  /// Whether a tied head is treated as its embedding is.
  bool keeps_tie() const { return keeps_tie_; }

 private:
  bool transforms(const std::string& module, int layer) const;

  ByModule<int64_t> ranks_{8};
  ByModule<double> alphas_{8};
  bool rank_stabilised_;
  bool keeps_tie_;
  bool all_linear_ = false;
  std::optional<ModuleSet> targets_;
  ModuleSet excluded_;
  std::vector<std::string> saved_;
  /// Both are empty for all layers.
  std::vector<int64_t> layers_;
  std::vector<Pattern> layer_lists_;
};

}  // namespace ck::peft
