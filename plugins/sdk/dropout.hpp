// The masks of dropout, as <ckernel/training_ops.h> defines them.
#pragma once

#include <cmath>

#include <ckernel/training_ops.h>

#include "sdk/kernel.hpp"

namespace ck::sdk {

/// `count` is a uint32_t, or a vector of them.
template <class Bits>
Bits draw(uint32_t key, Bits count) {
  Bits bits = key + (count + 1U) * 0x9E3779B9U;
  bits = (bits ^ (bits >> 16)) * 0x85EBCA6BU;
  bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U;
  return bits ^ (bits >> 16);
}

/// The factors along one row.
struct Mask {
  static Mask of(uint32_t key, double rate) {
    return {key, static_cast<float>(std::ceil(rate * 0x1p24)), static_cast<float>(1 / (1 - rate))};
  }

  float at(int64_t count) const {
    return static_cast<float>(draw(key, static_cast<uint32_t>(count)) >> 8) < least_kept ? 0 : factor;
  }
  /// The mask of one part of the row, such as a head.
  Mask part(int64_t index) const { return {draw(key, static_cast<uint32_t>(index)), least_kept, factor}; }

  uint32_t key;
  /// A whole number of up to 24 bits.
  float least_kept;
  float factor;
};

class Dropout {
 public:
  /// The salt is the attribute after the rate.
  Dropout(const ck_node* node, int keys_arg, int rate_attr)
      : keys_(row<const int32_t>(node->args[keys_arg])),
        rate_(node->attrs[rate_attr]->real),
        salt_(node->attrs[rate_attr + 1]->integer) {}

  bool is_on() const { return rate_ != 0; }
  Mask of_row(int64_t t) const { return Mask::of(static_cast<uint32_t>(keys_[t]), rate_).part(salt_); }

 private:
  const int32_t* keys_;
  double rate_;
  int64_t salt_;
};

}  // namespace ck::sdk
