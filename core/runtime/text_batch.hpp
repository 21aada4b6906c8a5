#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/page_table.hpp"
#include "runtime/session.hpp"
#include "runtime/text_model.hpp"

namespace ck {

struct TextBatchOptions {
  /// 0 asks for the default count.
  int threads = 0;
  /// The most positions of one text. 0 asks for the model's whole window.
  int64_t context = 0;
  /// The most rows of one step. Activations grow with it, and weights are read once for each.
  int64_t chunk = 512;
  /// The most texts in one step.
  int64_t sequences = 1;
  /// Positions for all texts together, and at least one context. 0 asks for a context for each of
  /// `sequences`, as far as memory allows.
  int64_t cache_tokens = 0;
  /// Layers with a window get room for one text more, which is kept for later.
  bool keeps_texts = false;
  /// For snapshots of recurrent state: the most that the client can use, and the memory for them. Without
  /// that they get a usual amount, as far as memory allows.
  int64_t most_snapshots = 0;
  std::optional<int64_t> snapshot_bytes;
  /// So many other models are still to get a cache, and as much memory is left for each.
  int64_t later_caches = 0;
};

/// Runs steps of a text model, whose rows come from several texts in one paged KV cache, each with
/// its slot of recurrent state. If the graph has no paged form, its dense state holds one text. The engine
/// must outlive it.
class TextBatch {
 public:
  /// For the prompts of one step, as logits are large.
  static constexpr int64_t most_rows_of_logits = 128;

  /// Tokens to append to a text, for which pages() has made room.
  struct Piece {
    CachedText* text;
    std::span<const int32_t> tokens;
    /// The length of the prompt, or of the longer text, that they are computed for.
    int64_t whole_length = 0;
  };

  TextBatch(Engine& engine, const TextBatchOptions& options);
  TextBatch(const TextBatch&) = delete;
  TextBatch& operator=(const TextBatch&) = delete;

  int64_t context() const { return context_; }
  int64_t chunk() const { return chunk_; }
  int64_t vocab() const { return vocab_; }
  int64_t sequences() const { return sequences_; }
  bool is_paged() const { return is_paged_; }
  /// How many slots it has beyond one for each sequence, and the memory of each with its last pages.
  int64_t snapshots() const { return snapshots_; }
  int64_t bytes_of_snapshot() const { return bytes_of_snapshot_; }
  const LengthRegimes& regimes() const { return regimes_; }
  /// Whether any layer gives pages back.
  bool has_windows() const;
  Session& session() { return session_; }
  const Session& session() const { return session_; }

  bool has_token(int32_t token) const { return token >= 0 && token < token_limit_; }
  void check_tokens(std::span<const int32_t> tokens) const;
  /// The step of so many rows, whose last `rows_of_logits` get logits.
  Lowering lowering_for(int64_t rows, int64_t rows_of_logits) const;

  /// Before load_weights(): whether the cache takes at most its share of what the weights leave. That is
  /// half, if no other cache follows. It shrinks to that as far as it can, but always holds one context.
  bool leaves_memory() const;
  /// Fails if the model and its cache do not fit. It must come before all that follows.
  void load_weights();
  PageTable& pages() { return *pages_; }
  const PageTable& pages() const { return *pages_; }
  /// Whether any state is not stored by position. A text can then go on only from its end or its start.
  bool is_recurrent() const { return is_recurrent_; }
  /// A node whose state has neither positions nor slots, if there is one.
  const std::string& unrewindable_node() const { return unrewindable_node_; }
  /// Whether the text could go on from its first `length` tokens.
  bool can_resume(const CachedText& text, int64_t length) const;

  /// Appends the pieces, and gives the logits of the last rows, which are valid until the next run. With
  /// counts of rows that it has run lately, it allocates nothing. It gives nothing if keys or values were
  /// beyond the cache's range: the cache is then wider and holds nothing, so cut every text to 0.
  /// If it fails, recurrent texts may be left empty.
  std::optional<std::span<const float>> run(std::span<const Piece> pieces, int64_t rows_of_logits);
  /// Without planning.
  double seconds_of_last_run() const { return seconds_of_last_run_; }

 private:
  struct Compiled {
    std::shared_ptr<Program> program;
    int64_t rows = 0;
    int64_t rows_of_logits = 0;
    /// For one text's own count of rows, which is unlikely to come again.
    bool is_passing = false;
    Placement tokens;
    Placement positions;
    Placement lengths;
    Placement logits;
    Placement sequences;
    Placement slots;
    std::vector<Placement> tables;
  };

  void use_form(PagedGraph form, const TextBatchOptions& options);
  void count_snapshots(const Graph& form, const TextBatchOptions& options);
  void size_state(Graph& form, int64_t pages, bool keeps_texts);
  void copy_page(size_t pool, int32_t from, int32_t to);
  void copy_slot(int32_t from, int32_t to);
  void note_state_of(const Plan& plan);
  const Compiled& compiled_for(int64_t rows, int64_t rows_of_logits, bool is_passing);
  void fill_rows(const Compiled& compiled, std::span<const Piece> pieces, int64_t padding) const;
  void fill_tables(const Compiled& compiled, std::span<const Piece> pieces) const;
  bool run_program(Program& program, std::span<const Piece> pieces);
  /// The page and the slot that padding rows write to lie after those that are handed out.
  int64_t spare_pages() const { return sequences_ > 1 ? 1 : 0; }
  int64_t state_slots() const { return slots_.buffers.empty() ? 0 : sequences_ + snapshots_; }

  int64_t context_;
  int64_t chunk_;
  int64_t vocab_;
  int64_t token_limit_;
  int64_t later_caches_;
  LengthRegimes regimes_;
  int64_t sequences_ = 1;
  Session session_;

  /// From the paged or the slotted form, if there is one.
  bool is_paged_ = false;
  std::vector<PageGroup> groups_;
  SlotGroup slots_;
  int64_t snapshots_ = 0;
  int64_t bytes_of_snapshot_ = 0;
  std::string sequences_input_;
  std::string sequences_dimension_;
  std::vector<PageTable::PoolSize> pool_sizes_;
  std::optional<PageTable> pages_;

  /// The latest used is last.
  std::vector<Compiled> compiled_;
  bool is_recurrent_ = false;
  std::string unrewindable_node_;
  double seconds_of_last_run_ = 0;
};

}  // namespace ck
