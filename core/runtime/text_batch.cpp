#include "runtime/text_batch.hpp"

#include <algorithm>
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

const Node* node_that_cannot_rewind(const Plan& plan) {
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    if (plan.nodes[i].op.has_state() && !plan.nodes[i].op.slot_arg()) return &plan.graph.nodes[i];
  }
  return nullptr;
}

}  // namespace

TextBatch::TextBatch(Engine& engine, const TextBatchOptions& options)
    : context_(context_for(engine.graph(), options.context)),
      chunk_(engine.graph().mode == Mode::decode ? 1 : options.chunk),
      vocab_(vocab_of(engine.graph())),
      token_limit_(token_limit_of(engine.graph(), engine.planner().ops())),
      session_(engine, options.threads, {{names::context, context_}}) {
  if (std::optional<PagedGraph> paged = engine.planner().paged_form(engine.graph()))
    use_pages(std::move(*paged), options);
}

void TextBatch::use_pages(PagedGraph paged, const TextBatchOptions& options) {
  constexpr int64_t most_pages_unasked = 1 << 20;
  sequences_ = std::clamp<int64_t>(options.sequences, 1, chunk_);
  groups_ = std::move(paged.groups);
  sequences_input_ = paged.sequences;
  sequences_dimension_ = paged.sequence_count;
  const int64_t of_context = ceil_div(context_, PageTable::slots);
  paged.graph.dimensions[paged.table_width] = of_context;

  const bool is_given = options.cache_tokens != 0;
  int64_t pages = is_given ? ceil_div(options.cache_tokens, PageTable::slots)
                           : std::min(sequences_ * of_context, most_pages_unasked);
  for (;; pages /= 2) {
    pages = std::max(pages, of_context);
    pool_sizes_.clear();
    for (const PageGroup& group : groups_) {
      const int64_t texts = sequences_ + (options.keeps_texts ? 1 : 0);
      pool_sizes_.push_back(
          {group.window, std::min(pages, texts * PageTable::most_pages(group.window, context_, chunk_))});
      paged.graph.dimensions[group.page_count] = pool_sizes_.back().pages + spare_pages();
    }
    if (is_given || pages == of_context) return session_.use_form(std::move(paged.graph));
    session_.use_form(paged.graph);
    if (leaves_memory()) return;
  }
}

// The cache takes at most half of what the weights leave.
bool TextBatch::leaves_memory() const {
  const Plan plan = session_.plan(lowering_for(1, 1));
  try {
    check_that_it_fits("the model", {{"weights", session_.engine().weights().missing_bytes(plan)},
                                     {"KV cache", 2 * plan.memory.total(Arena::state)}});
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
  pages_.emplace(pool_sizes_, chunk_,
                 [this](size_t pool, int32_t from, int32_t to) { copy_page(pool, from, to); });
}

bool TextBatch::can_resume(const CachedText& text, int64_t length) const {
  return can_rewind() ? pages_->can_resume(text, length) : length == 0 || length == text.length();
}

void TextBatch::copy_page(size_t pool, int32_t from, int32_t to) {
  for (const std::string& name : groups_[pool].pools) {
    const std::span<std::byte> memory = session_.state(name);
    const int64_t bytes = std::ssize(memory) / (pool_sizes_[pool].pages + spare_pages());
    std::copy_n(memory.data() + from * bytes, bytes, memory.data() + to * bytes);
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
                    .logits = program->place_of(names::logits),
                    .sequences = program->place_of(sequences_input_)};
  for (const PageGroup& group : groups_) compiled.tables.push_back(program->place_of(group.table));
  if (compiled.tokens.bytes == 0 || (rows_of_logits > 0 && compiled.logits.bytes == 0)) {
    fail("{}: it lacks 'tokens' or 'logits' in this mode", not_a_decoder);
  }
  if (const Node* node = node_that_cannot_rewind(program->plan())) unrewindable_node_ = node->name;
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
  size_t row = 0;
  const auto add = [&](int32_t token, int64_t position, size_t sequence) {
    tokens[row] = token;
    if (!positions.empty()) positions[row] = static_cast<int32_t>(position);
    if (!sequences.empty()) sequences[row] = static_cast<int32_t>(sequence);
    ++row;
  };
  for (int64_t position = 0; position < padding; ++position)
    add(pieces[0].tokens[0], position, pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    for (int64_t position = pieces[i].text->length(); const int32_t token : pieces[i].tokens)
      add(token, position++, i);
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

std::optional<std::span<const float>> TextBatch::run(std::span<const Piece> pieces, int64_t rows_of_logits) {
  int64_t rows = 0;
  for (const Piece& piece : pieces) rows += std::ssize(piece.tokens);
  // One text alone is never padded: a plan takes less time than its padding would.
  const bool is_alone = pieces.size() == 1;
  const int64_t padded = is_alone ? rows : std::min(bucket_of(rows), rows + context_);
  const int64_t padded_logits = is_alone ? rows_of_logits : std::min(bucket_of(rows_of_logits), padded);
  const Compiled& compiled =
      compiled_for(padded, rows == 1 ? 1 : padded_logits, is_alone && rows > most_recurring_rows);

  if (!can_rewind() && pieces[0].text->length() == 0) session_.zero_state();
  fill_rows(compiled, pieces, padded - rows);
  fill_tables(compiled, pieces);
  const auto start = std::chrono::steady_clock::now();
  if (!session_.run(*compiled.program)) {
    compiled_.clear();
    session_.widen_state();
    return std::nullopt;
  }
  seconds_of_last_run_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  for (const auto& [text, tokens] : pieces)
    text->tokens.insert(text->tokens.end(), tokens.begin(), tokens.end());
  return as_span<const float>(compiled.program->buffer(compiled.logits)).last(rows_of_logits * vocab_);
}

}  // namespace ck
