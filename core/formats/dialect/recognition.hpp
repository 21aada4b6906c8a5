// A file in the dialect leaves most of the model unsaid, so it has a meaning only while it holds the
// one decoder that the dialect's writers make.
#pragma once

#include "dialect/decoder.hpp"
#include "support/json.hpp"

namespace ck::dialect {

/// All that such a file says about its model.
struct Description {
  Document document;
  Pass pass = Pass::forward;
  bool tied_head = false;
  /// A learned table is added to the embedding, as happens only without RoPE.
  bool learned_positions = false;
};

/// Whether a graph file is in the dialect.
inline bool is_dialect(const Json& root) { return root.find("nodes") && !root.find("revision"); }

/// Fails, naming it, on any node, binding or buffer that is not that decoder's. `root` is the parsed `file`.
Description recognise(const Json& root, const fs::path& file);

}  // namespace ck::dialect
