#pragma once

#include <string_view>

#include "ops/spec.hpp"

namespace ck {

/// The kernel spec registry.
class OpRegistry {
 public:
  /// Starts with the built-in ops.
  OpRegistry();

  /// Fails on a name that is taken.
  void add(OpSpec spec);
  const OpSpec* find(std::string_view name) const;
  const OpSpec& at(std::string_view name) const;
  const ByName<OpSpec>& specs() const { return specs_; }

 private:
  ByName<OpSpec> specs_;
};

}  // namespace ck
