#include <algorithm>

#include "ops/builtin/attention/caches.hpp"

namespace ck::builtin::paged_attention {
namespace {

void refine(OpInstance& op) {
  refine_pages(op);
  refine_caches(op);
}

/// Adds a sequence's positions from `first` up to `end` to the step's rows.
void add_rows(CaseStep& step, int64_t sequence, int64_t first, int64_t end) {
  for (int64_t position = first; position < end; ++position) {
    step.indices.push_back(static_cast<int32_t>(position));
    step.other_indices["sequences"].push_back(static_cast<int32_t>(sequence));
  }
  step.sizes['t'] = std::ssize(step.indices);
}

/// A sequence of a case. It has the positions up to `past`, and the step adds those up to `end`.
struct Span {
  int64_t past;
  int64_t end;
  /// The first that the step attends to.
  int64_t first_seen;
  /// It has the first sequence's first page.
  bool shares;
};

std::vector<Span> spans_of(const Sizes& size, int64_t window) {
  const int64_t count = size.at('n');
  std::vector<Span> spans;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t past = size.at('p') * (count - i) / count;
    spans.push_back({.past = past,
                     .end = past + (size.at('t') + count - 1 - i) / count,
                     .first_seen = window == 0 ? 0 : std::max<int64_t>(0, past + 1 - window),
                     .shares = i > 0 && window == 0 && past >= CK_PAGE_SLOTS});
  }
  return spans;
}

// Pages lie in falling order, with the sequences' mixed. Entries that nothing reads name page 0.
void deal_pages(CaseStep& step, const std::vector<Span>& spans, int64_t stale) {
  const int64_t columns = ceil_div(spans.front().end + 1 + stale, int64_t{CK_PAGE_SLOTS});
  std::vector<int32_t> table(spans.size() * columns);
  int32_t pages = 1;
  for (int64_t column = columns; column-- > 0;) {
    for (int64_t i = 0; const Span& span : spans) {
      const bool used =
          column >= span.first_seen / CK_PAGE_SLOTS && column <= (span.end + stale) / CK_PAGE_SLOTS;
      if (used) table[i * columns + column] = column == 0 && span.shares ? table[0] : pages++;
      ++i;
    }
  }
  step.sizes['a'] = pages;
  step.sizes['b'] = CK_PAGE_SLOTS;
  step.sizes['m'] = columns;
  step.other_indices["page_table"] = std::move(table);
}

// p: the first sequence's earlier tokens; the others have fewer. s: slots of NaN on each side of what
// a sequence attends to.
Steps spoil_fill_and_attend(CaseStep step) {
  const int64_t stale = step.sizes['s'];
  const std::vector<Span> spans = spans_of(step.sizes, std::get<int64_t>(step.attrs["window"]));
  size_heads(step);
  deal_pages(step, spans, stale);

  CaseStep fill = step;
  fill.attrs["window"] = int64_t{1};  // so that a long past costs little
  fill.prepares = true;
  CaseStep spoil = fill;
  spoil.spoils = true;
  CaseStep next = step;
  for (int64_t i = 0; const Span& span : spans) {
    add_rows(spoil, i, std::max<int64_t>(0, span.first_seen - stale), span.first_seen);
    add_rows(spoil, i, span.end, span.end + stale);
    add_rows(fill, i, span.shares ? int64_t{CK_PAGE_SLOTS} : span.first_seen, span.past);
    add_rows(step, i, span.past, span.end);
    add_rows(next, i, span.end, span.end + 1);
    ++i;
  }
  Steps steps{spoil, fill, step, next};
  std::erase_if(steps, [](const CaseStep& made) { return made.indices.empty(); });
  return steps;
}

OpCases cases() {
  const auto window = [](int64_t length) { return ByName<Value>{{"window", length}}; };
  return {
      .sizes = {rows(),
                query_heads(),
                kv_heads(),
                head_size(),
                {.letter = 'n', .usual = 2, .large = 1, .others = {1, 3, 7}},
                {.letter = 's', .usual = 3, .large = 0, .others = {0, 40}},
                {.letter = 'p', .usual = 11, .large = 512, .others = {0, 31, 32, 126, 127, 128, 256, 600}}},
      .attrs = cached_attrs(),
      .steps = spoil_fill_and_attend,
      .corners = {{.sizes = {{'t', 40}, {'p', 1270}, {'h', 2}, {'g', 1}, {'d', 32}}, .attrs = window(0)},
                  {.sizes = {{'t', 5}, {'p', 2300}, {'h', 2}, {'g', 1}, {'d', 32}}, .attrs = window(1100)}}};
}

}  // namespace

OpSpec spec() {
  return {.name = "paged_attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 'c'), out("out", "tw"),
                   cache("k_pool", "agbd", CK_ATTENTION_K), cache("v_pool", "agbd", CK_ATTENTION_V),
                   indices("sequences", 'n'), page_table(), sinks()},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine,
          .flops = cached_flops,
          .bytes = cached_bytes,
          .state = StateKind::by_position,
          .cases = cases};
}

}  // namespace ck::builtin::paged_attention
