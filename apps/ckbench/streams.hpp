#pragma once

#include <optional>
#include <vector>

#include "runtime/text_batch.hpp"

namespace ck::cli {

/// Texts of random tokens that share a batch, and no page.
class Streams {
 public:
  Streams(Engine& engine, int threads, int64_t count, int64_t context, int64_t depth);

  Session& session() { return batch_.session(); }
  /// Makes each as long as the depth.
  void return_to_depth();
  /// Makes each so long, by cutting it or by prefill.
  void set_length(int64_t length);
  /// Takes steps of one token for each, until they are so long.
  void decode_to(int64_t length);

 private:
  void add_piece(size_t stream, int64_t count);
  void run_pieces(int64_t rows_of_logits);

  TextBatch batch_;
  int64_t depth_;
  /// Of a single text with recurrent state, at the depth. It would be computed again for each turn otherwise.
  std::optional<CachedText> snapshot_;
  std::vector<int32_t> tokens_;
  std::vector<CachedText> texts_;
  std::vector<TextBatch::Piece> pieces_;
};

}  // namespace ck::cli
