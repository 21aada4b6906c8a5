// Short words for writing the built-in ops. <ckernel/ops.h> and its siblings say what each computes.
#pragma once

#include <ckernel/ops.h>
#include <ckernel/training_ops.h>

#include "ops/cases.hpp"
#include "ops/fusion_rule.hpp"
#include "ops/gradient.hpp"
#include "ops/instance.hpp"
#include "support/error.hpp"

namespace ck::builtin {

// Arguments and attributes.

inline ArgSpec in(const char* name, const char* axes) {
  return {.name = name, .direction = Direction::in, .axes = axes};
}
inline ArgSpec out(const char* name, const char* axes) {
  return {.name = name, .direction = Direction::out, .axes = axes};
}
inline ArgSpec updated(const char* name, const char* axes) {
  return {.name = name, .direction = Direction::state, .axes = axes};
}
/// One for each row, checked against the axis `into` unless that is 0.
inline ArgSpec indices(const char* name, char into) {
  return {.name = name, .axes = "t", .dtypes = bit(DType::int32), .indexes = into};
}
/// A weight that is held in the model's dtype.
inline ArgSpec matrix(const char* name, const char* axes) {
  return {.name = name,
          .axes = axes,
          .dtypes = bit(DType::fp32) | bit(DType::bf16) | bit(DType::fp16) | quantized_dtypes};
}
inline ArgSpec or_bf16(ArgSpec arg) {
  arg.dtypes |= bit(DType::bf16);
  return arg;
}
inline ArgSpec maybe(ArgSpec arg) {
  arg.optional = true;
  return arg;
}

inline AttrSpec function(const char* name, std::optional<Value> fallback = std::nullopt) {
  return {.name = name,
          .type = AttrType::choice,
          .fallback = std::move(fallback),
          .choices = {"none", "silu", "gelu", "gelu_tanh", "relu", "sigmoid"}};
}

// Costs.

inline double product(const OpInstance& op, std::string_view axes) {
  double result = 1;
  for (const char axis : axes) result *= static_cast<double>(op.extents.at(axis));
  return result;
}

inline double no_flops(const OpInstance& /*op*/) { return 0; }

// Cases.

using Steps = std::vector<CaseStep>;

inline FreeSize rows(char letter = 't') {
  return {.letter = letter, .usual = 7, .large = 512, .others = {1, 2, 3, 4, 5, 8, 16, 17, 33}};
}

/// The rows of a training op. Many of those sum over the rows, and cut them into blocks.
inline FreeSize batch(std::initializer_list<int64_t> longer) {
  FreeSize size = rows();
  size.others.insert(size.others.end(), {31, 32, 65});
  size.others.insert(size.others.end(), longer);
  return size;
}

/// Vectors of 8, 16 and 32 lanes are not declared as tiles, so every width goes around them.
inline FreeSize width(char letter, int64_t large) {
  return {.letter = letter,
          .usual = 35,
          .large = large,
          .others = {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 130}};
}

/// A width that is summed over.
inline FreeSize depth(char letter) {
  FreeSize size = width(letter, 576);
  size.others.insert(size.others.end(), {256, 512, 1031, 4099});
  return size;
}

/// For an op that adds to its state: the second step finds sums that are not zero.
inline Steps twice(CaseStep step) { return {step, std::move(step)}; }

}  // namespace ck::builtin
