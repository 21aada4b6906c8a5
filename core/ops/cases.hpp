// What each op is tested and timed on. plugins/conformance combines this with what a kernel declares.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ops/spec.hpp"

namespace ck {

using Sizes = std::map<char, int64_t>;

/// A size that cases vary: one of the spec's letters, or another from which those follow.
struct FreeSize {
  char letter;
  /// While another size is being varied.
  int64_t usual;
  /// As in a small model.
  int64_t large;
  std::vector<int64_t> others;
};

/// One use of the op. The steps of a case share its state buffers.
struct CaseStep {
  Sizes sizes;
  ByName<Value> attrs;
  /// The op's int32 argument. Random if empty.
  std::vector<int32_t> indices;
  /// It only fills the state for the steps after it.
  bool prepares = false;
  /// Its real inputs are all NaN, which no later step may meet.
  bool spoils = false;
  /// For an op with several int32 arguments: those that do not hold `indices`.
  ByName<std::vector<int32_t>> other_indices;
};

/// Sizes that matter only together. The others stay as usual.
struct Corner {
  Sizes sizes;
  ByName<Value> attrs;
};

/// How the op's inputs differ from plain random numbers.
struct InputRules {
  /// The argument that gets large, tiny and offset values. By default the first, which also gets any NaN.
  std::optional<size_t> stressed;
  /// One that holds runs of zeros.
  std::optional<size_t> sparse;
  /// One that is below zero, by anything from very little to much.
  std::optional<size_t> negative;
  /// False if the op does not say exactly which outputs a NaN reaches.
  bool takes_nan = true;
};

/// Kernels for training all widen quantised weights in one way, so each is given few cases of those.
enum class OpUse {
  inference,
  training,
  /// A kernel is for training if it takes weights that may change, beside one that takes only constants.
  both,
};

struct OpCases {
  /// The rows come first, and what is summed over comes last.
  std::vector<FreeSize> sizes;
  /// The usual value comes first.
  ByName<std::vector<Value>> attrs;
  /// Turns the free sizes into steps that have an extent for each of the arguments' letters.
  std::vector<CaseStep> (*steps)(CaseStep chosen) = nullptr;
  /// They are tried whatever they cost.
  std::vector<Corner> corners;
  InputRules rules;
  /// The optional arguments that the large cases bind.
  std::vector<size_t> large_optionals;
  /// For an op that only reads its state: the op of the steps that prepare. Their state has the same names.
  const OpSpec* prepared_by = nullptr;
  OpUse use = OpUse::inference;
};

/// An op without cases of its own varies each of its letters. Every attribute takes its default,
/// its sample and each of its choices.
OpCases cases_of(const OpSpec& spec);

}  // namespace ck
