// Short words for writing the specs of the built-in ops.
#pragma once

#include "ops/instance.hpp"

namespace ck::spec_parts {

inline ArgSpec in(const char* name, const char* axes) { return {name, Direction::in, axes}; }
inline ArgSpec out(const char* name, const char* axes) { return {name, Direction::out, axes}; }
inline ArgSpec updated(const char* name, const char* axes) { return {name, Direction::state, axes}; }
inline ArgSpec indices(const char* name, char into) {
  return {name, Direction::in, "t", bit(DType::int32), false, into};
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
  return {name, AttrType::choice, std::move(fallback), {"none", "silu", "gelu", "gelu_tanh", "relu"}};
}

inline std::vector<AttrSpec> attention_attrs() {
  return {{"head_dim", AttrType::integer},
          {"scale", AttrType::real, 0.0},
          {"window", AttrType::integer, int64_t{0}}};
}

inline double product(const OpInstance& op, std::string_view axes) {
  double result = 1;
  for (const char axis : axes) result *= static_cast<double>(op.extents.at(axis));
  return result;
}

/// For a norm with gamma[g] on rows of e.
void refine_norm(OpInstance& op);
/// For q[t,w] and k[t,u]. Sets the query heads, h.
void refine_heads(OpInstance& op);

}  // namespace ck::spec_parts
