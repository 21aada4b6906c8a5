#pragma once

#include <algorithm>

#include "ir/graph.hpp"

namespace ck {

/// With `tokens` and `positions`, the names by which an encoder is driven.
namespace names {
inline constexpr const char* texts = "texts";              // dimension: the texts of a step
inline constexpr const char* token_types = "token_types";  // input, optional: which text of a pair
inline constexpr const char* spans = "spans";              // input: each text's first and end row to pool
inline constexpr const char* hidden = "hidden";            // output: each token's last state
inline constexpr const char* embeddings = "embeddings";    // output: each text's vector
inline constexpr const char* scores = "scores";            // output, in its place: each text's logits
}  // namespace names

inline bool is_encoder(const Graph& graph) {
  const auto has = [&](Role role, std::string_view name) {
    return std::ranges::any_of(
        graph.buffers, [&](const Buffer& buffer) { return buffer.role == role && buffer.name == name; });
  };
  return graph.dimensions.contains(names::texts) && has(Role::input, names::spans) &&
         (has(Role::output, names::embeddings) || has(Role::output, names::scores));
}

}  // namespace ck
