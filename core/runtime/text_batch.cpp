#include "runtime/text_batch.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>

#include "host/resources.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

// Plans of a token and its drafts come again and again.
constexpr int64_t most_recurring_rows = 16;
constexpr size_t most_kept_plans = 40;

// Exact up to 8, and then eight to each doubling, so that padding is 6% of the rows on average.
int64_t bucket_of(int64_t rows) {
  if (rows <= 8) return rows;
  const auto octave = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(rows)));
  return round_up(rows, std::clamp<int64_t>(octave / 8, 2, PageTable::slots));
}

}  // namespace

TextBatch::TextBatch(Engine& engine, const TextBatchOptions& options)
    : context_(context_for(engine.graph(), options.context)),
      chunk_(engine.graph().mode == Mode::decode ? 1 : options.chunk),
      vocab_(vocab_of(engine.graph())),
      token_limit_(token_limit_of(engine.graph(), engine.planner().ops())),
      later_caches_(options.later_caches),
      regimes_(engine.graph(), engine.planner().ops()),
      session_(engine, options.threads, {{names::context, context_}}) {
  std::optional<PagedGraph> form = engine.planner().paged_form(engine.graph());
  is_paged_ = form.has_value();
  if (!form) form = engine.planner().slotted_form(engine.graph());
  if (form) use_form(std::move(*form), options);
}

// Where memory is short, what was not asked for shrinks: pages and snapshots first, and then sequences.
void TextBatch::use_form(PagedGraph form, const TextBatchOptions& options) {
  constexpr int64_t most_pages_unasked = 1 << 20;
  sequences_ = is_paged_ ? std::clamp<int64_t>(options.sequences, 1, chunk_) : 1;
  groups_ = std::move(form.groups);
  slots_ = std::move(form.slots);
  sequences_input_ = form.sequences;
  sequences_dimension_ = form.sequence_count;
  const int64_t of_context = ceil_div(context_, PageTable::slots);
  form.graph.dimensions[form.table_width] = of_context;
  count_snapshots(form.graph, options);

  const bool is_given = options.cache_tokens != 0;
  int64_t pages = is_given ? ceil_div(options.cache_tokens, PageTable::slots)
                           : std::min(sequences_ * of_context, most_pages_unasked);
  while (true) {
    size_state(form.graph, std::max(pages, of_context), options.keeps_texts);
    session_.use_form(form.graph, snapshots_ * bytes_of_snapshot_);
    const bool pages_shrink = !is_given && pages > of_context;
    const bool snapshots_shrink = !options.snapshot_bytes && snapshots_ > 0;
    const bool slots_shrink = !is_given && sequences_ > 1 && !slots_.buffers.empty();
    if (!(pages_shrink || snapshots_shrink || slots_shrink) || leaves_memory()) return;
    if (pages_shrink) pages /= 2;
    if (snapshots_shrink) snapshots_ /= 2;
    if (!pages_shrink && !snapshots_shrink) sequences_ /= 2;
  }
}

void TextBatch::count_snapshots(const Graph& form, const TextBatchOptions& options) {
  if (slots_.buffers.empty() || options.most_snapshots == 0) return;
  session_.use_form(form);
  for (const Resident& resident : session_.plan(lowering_for(1, 1)).residents) {
    const Operand& operand = resident.operand;
    if (operand.role == Role::state && (is_paged_ || std::ranges::count(slots_.buffers, operand.buffer) != 0))
      bytes_of_snapshot_ += resident.bytes / operand.shape[0];
  }
  constexpr int64_t usual_bytes = 2'000'000'000;
  const int64_t usual_count = 8 + 4 * sequences_;
  snapshots_ =
      std::min(options.most_snapshots, options.snapshot_bytes.value_or(usual_bytes) / bytes_of_snapshot_);
  if (!options.snapshot_bytes) snapshots_ = std::min(snapshots_, usual_count);
}

// A snapshot shares its full pages with the text that it was taken of, but needs its last one for itself.
void TextBatch::size_state(Graph& form, int64_t pages, bool keeps_texts) {
  const int64_t texts = sequences_ + (keeps_texts ? 1 : 0) + snapshots_;
  pool_sizes_.clear();
  for (const PageGroup& group : groups_) {
    const int64_t most = texts * PageTable::most_pages(group.window, context_, chunk_);
    pool_sizes_.push_back({group.window, std::min(pages + snapshots_, most)});
    form.dimensions[group.page_count] = pool_sizes_.back().pages + spare_pages();
  }
  if (!slots_.buffers.empty()) form.dimensions[slots_.slot_count] = state_slots() + spare_pages();
}

bool TextBatch::leaves_memory() const {
  const Plan plan = session_.plan(lowering_for(1, 1));
  try {
    check_that_it_fits("the model", {{"weights", session_.engine().weights().missing_bytes(plan)},
                                     {"KV cache", (2 + later_caches_) * plan.memory.total(Arena::state)}});
  } catch (const OutOfMemory&) {
    return false;
  }
  return true;
}

bool TextBatch::has_windows() const {
  return std::ranges::any_of(
      groups_, [&](const PageGroup& group) { return group.window != 0 && group.window < context_; });
}

void TextBatch::check_tokens(std::span<const int32_t> tokens) const {
  for (const int32_t token : tokens) {
    if (!has_token(token))
      fail("input '{}' holds {}, but the model takes 0 to {}", names::tokens, token, token_limit_ - 1);
  }
}

Lowering TextBatch::lowering_for(int64_t rows, int64_t rows_of_logits) const {
  Lowering lowering{
      .mode = session_.graph().mode.value_or(rows == 1 ? Mode::decode : Mode::prefill),
      .dimensions = {{names::tokens, rows}, {names::output_tokens, std::max<int64_t>(rows_of_logits, 1)}},
      .outputs = rows_of_logits > 0};
  if (is_paged()) lowering.dimensions[sequences_dimension_] = std::min(rows, sequences_ + spare_pages());
  return lowering;
}

void TextBatch::load_weights() {
  if (pages_) return;
  compiled_for(1, 1, false);
  pages_.emplace(
      pool_sizes_, chunk_, [this](size_t pool, int32_t from, int32_t to) { copy_page(pool, from, to); },
      PageTable::StateSlots{state_slots(), [this](int32_t from, int32_t to) { copy_slot(from, to); }});
}

bool TextBatch::can_resume(const CachedText& text, int64_t length) const {
  return is_recurrent_ ? length == 0 || length == text.length() : pages_->can_resume(text, length);
}

void TextBatch::copy_page(size_t pool, int32_t from, int32_t to) {
  for (const std::string& name : groups_[pool].pools) {
    const std::span<std::byte> memory = session_.state(name);
    const int64_t bytes = std::ssize(memory) / (pool_sizes_[pool].pages + spare_pages());
    std::copy_n(memory.data() + from * bytes, bytes, memory.data() + to * bytes);
  }
}

// A slot may have a hundred megabytes, which one thread would take a good part of a step to copy.
void TextBatch::copy_slot(int32_t from, int32_t to) {
  std::atomic<size_t> next = 0;
  const auto copy_buffers = [&](int /*worker*/) {
    for (size_t i = next++; i < slots_.buffers.size(); i = next++) {
      const std::span<std::byte> memory = session_.state(slots_.buffers[i]);
      const int64_t bytes = std::ssize(memory) / (state_slots() + spare_pages());
      std::copy_n(memory.data() + from * bytes, bytes, memory.data() + to * bytes);
    }
  };
  session_.workers().run(std::cref(copy_buffers));
}

void TextBatch::note_state_of(const Plan& plan) {
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    const OpInstance& op = plan.nodes[i].op;
    if (!op.has_state() || op.slot_arg()) continue;
    is_recurrent_ = true;
    if (op.spec->state != StateKind::by_sequence && unrewindable_node_.empty())
      unrewindable_node_ = plan.graph.nodes[i].name;
  }
}

const TextBatch::Compiled& TextBatch::compiled_for(int64_t rows, int64_t rows_of_logits, bool is_passing) {
  const auto found = std::ranges::find_if(compiled_, [&](const Compiled& kept) {
    return kept.rows == rows && kept.rows_of_logits == rows_of_logits;
  });
  if (found != compiled_.end()) {
    std::rotate(found, found + 1, compiled_.end());
    return compiled_.back();
  }
  if (is_passing) std::erase_if(compiled_, [](const Compiled& kept) { return kept.is_passing; });
  if (compiled_.size() == most_kept_plans) compiled_.erase(compiled_.begin());

  const std::shared_ptr<Program> program = session_.compile(lowering_for(rows, rows_of_logits));
  Compiled compiled{.program = program,
                    .rows = rows,
                    .rows_of_logits = rows_of_logits,
                    .is_passing = is_passing,
                    .tokens = program->place_of(names::tokens),
                    .positions = program->place_of(names::positions),
                    .lengths = regimes_.reads_lengths() ? program->place_of(lengths_input) : Placement(),
                    .logits = program->place_of(names::logits),
                    .sequences = program->place_of(sequences_input_),
                    .slots = program->place_of(slots_.input)};
  for (const PageGroup& group : groups_) compiled.tables.push_back(program->place_of(group.table));
  if (compiled.tokens.bytes == 0 || (rows_of_logits > 0 && compiled.logits.bytes == 0)) {
    fail("{}: it lacks 'tokens' or 'logits' in this mode", not_a_decoder);
  }
  note_state_of(program->plan());
  return compiled_.emplace_back(std::move(compiled));
}

// Padding comes first, as the last rows get the logits. It is a text of its own, after those of the pieces.
void TextBatch::fill_rows(const Compiled& compiled, std::span<const Piece> pieces, int64_t padding) const {
  const auto input = [&](const Placement& place) {
    return as_span<int32_t>(compiled.program->buffer(place));
  };
  const std::span<int32_t> tokens = input(compiled.tokens);
  const std::span<int32_t> positions = input(compiled.positions);
  const std::span<int32_t> sequences = input(compiled.sequences);
  const std::span<int32_t> lengths = input(compiled.lengths);
  const std::span<int32_t> slots = input(compiled.slots);
  size_t row = 0;
  const auto add = [&](int32_t token, int64_t position, size_t sequence, int64_t slot, int64_t length) {
    tokens[row] = token;
    if (!positions.empty()) positions[row] = static_cast<int32_t>(position);
    if (!sequences.empty()) sequences[row] = static_cast<int32_t>(sequence);
    if (!slots.empty()) slots[row] = static_cast<int32_t>(slot);
    if (!lengths.empty()) lengths[row] = static_cast<int32_t>(std::max(length, position + 1));
    ++row;
  };
  for (int64_t position = 0; position < padding; ++position)
    add(pieces[0].tokens[0], position, pieces.size(), state_slots(), padding);
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    for (int64_t position = piece.text->length(); const int32_t token : piece.tokens)
      add(token, position++, i, piece.text->state_slot, piece.whole_length);
  }
}

void TextBatch::fill_tables(const Compiled& compiled, std::span<const Piece> pieces) const {
  const int64_t width = ceil_div(context_, PageTable::slots);
  for (size_t pool = 0; pool < groups_.size(); ++pool) {
    const std::span<int32_t> table = as_span<int32_t>(compiled.program->buffer(compiled.tables[pool]));
    if (table.empty()) continue;
    const auto last_page = static_cast<int32_t>(pool_sizes_[pool].pages + spare_pages() - 1);
    std::ranges::fill(table, last_page);
    for (int64_t i = 0; i < std::ssize(pieces); ++i)
      std::ranges::replace_copy(pieces[i].text->pages[pool], &table[i * width], CachedText::no_page,
                                last_page);
  }
}

// A step that fails, as when a table's file cannot be read, may have taken recurrent state with it.
bool TextBatch::run_program(Program& program, std::span<const Piece> pieces) {
  try {
    return session_.run(program);
  } catch (...) {
    for (const Piece& piece : pieces) pages_->cut(*piece.text, is_recurrent_ ? 0 : piece.text->length());
    throw;
  }
}

std::optional<std::span<const float>> TextBatch::run(std::span<const Piece> pieces, int64_t rows_of_logits) {
  int64_t rows = 0;
  for (const Piece& piece : pieces) rows += std::ssize(piece.tokens);
  // One text alone is never padded: a plan takes less time than its padding would.
  const bool is_alone = pieces.size() == 1;
  const int64_t padded = is_alone ? rows : std::min(bucket_of(rows), rows + context_);
  const int64_t padded_logits = is_alone ? rows_of_logits : std::min(bucket_of(rows_of_logits), padded);
  const Compiled& compiled =
      compiled_for(padded, rows == 1 ? 1 : padded_logits, is_alone && rows > most_recurring_rows);

  if (is_recurrent_ && state_slots() == 0 && pieces[0].text->length() == 0) session_.zero_state();
  fill_rows(compiled, pieces, padded - rows);
  fill_tables(compiled, pieces);
  const auto start = std::chrono::steady_clock::now();
  if (!run_program(*compiled.program, pieces)) {
    compiled_.clear();
    session_.widen_state();
    return std::nullopt;
  }
  seconds_of_last_run_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  for (const Piece& piece : pieces)
    piece.text->tokens.insert(piece.text->tokens.end(), piece.tokens.begin(), piece.tokens.end());
  return as_span<const float>(compiled.program->buffer(compiled.logits)).last(rows_of_logits * vocab_);
}

}  // namespace ck
