#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ckernel/backend.h>

#include "conformance/cases/offered_layouts.hpp"
#include "ops/cases.hpp"
#include "ops/instance.hpp"

namespace ck::conformance {

/// What one input holds: see InputRules. The other inputs are always plain.
enum class Data {
  plain,
  /// Saturates activations and sharpens softmax.
  large,
  /// With zeros and subnormals, and small beside a norm's eps.
  tiny,
  /// A mean that dwarfs the spread.
  offset,
  /// One element is a NaN.
  nan,
};

/// A step of a case, with all shapes known.
struct CaseNode {
  OpInstance op;
  std::vector<int32_t> indices;
  bool prepares = false;
  InputRules rules;
  bool spoils = false;
  ByName<std::vector<int32_t>> other_indices;
};

struct Case {
  const OpSpec* spec = nullptr;
  Sizes sizes;
  ByName<Value> attrs;
  /// For each argument. Empty for an optional one that is absent.
  std::vector<std::optional<DType>> dtypes;
  Data data = Data::plain;
  /// Whether the inputs that would be a model's weights are constants.
  bool constant_weights = true;
  /// Makes a kernel block its loops at sizes that are quick to test.
  bool small_caches = false;
  /// For a kernel that shares layouts.
  Offered offered = Offered::row_major;

  /// Such as "k=33 n=17 t=7 weight=bf16 bias activation=silu". No two cases of an op share one.
  std::string name() const;
  /// Fails if the op does not allow the case.
  std::vector<CaseNode> nodes(const OpCases& cases) const;
  /// Whether any of its weights or its state has this dtype.
  bool keeps(DType dtype) const;
  /// The machine as the kernel is told of it.
  ck_host host(ck_host real) const;
};

/// The node that a case is about: the first that does not just prepare.
const CaseNode& subject_of(const std::vector<CaseNode>& nodes);

/// The letter of the op's rows. They are its first loop, unless it takes them in order.
char row_axis(const OpSpec& spec);

/// Whether a model would bind a weight here: the argument is an input that all rows share.
bool is_weight(const OpSpec& spec, const ArgSpec& arg);

}  // namespace ck::conformance
