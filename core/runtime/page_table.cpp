#include "runtime/page_table.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/arithmetic.hpp"

namespace ck {
namespace {

// A window keeps this many positions more than it sees, so that a short way back costs nothing.
constexpr int64_t rewind_slack = PageTable::slots;

int64_t first_page_seen(int64_t window, int64_t position) {
  return window == 0 ? 0 : std::max<int64_t>(position - window + 1, 0) / PageTable::slots;
}

}  // namespace

PageTable::Pool::Pool(PoolSize size) : window(size.window), holders(size.pages), free(size.pages) {
  std::iota(free.rbegin(), free.rend(), 0);
}

int32_t PageTable::Pool::take() {
  const int32_t page = free.back();
  free.pop_back();
  holders[page] = 1;
  return page;
}

void PageTable::Pool::give_back(int32_t& page) {
  if (page != CachedText::no_page && --holders[page] == 0) free.push_back(page);
  page = CachedText::no_page;
}

int64_t PageTable::most_pages(int64_t window, int64_t length, int64_t chunk) {
  const int64_t all = ceil_div(length, slots);
  if (window == 0 || window >= length) return all;
  return std::min(all, ceil_div(rewind_slack + window + chunk - 2, slots) + 1);
}

PageTable::PageTable(std::span<const PoolSize> sizes, int64_t chunk, CopyPage copy, StateSlots state)
    : pools_(sizes.begin(), sizes.end()),
      state_slots_(PoolSize{.pages = state.count}),
      chunk_(chunk),
      copy_(std::move(copy)),
      copy_slot_(std::move(state.copy)) {}

CachedText PageTable::empty_text(int64_t capacity) const {
  CachedText text;
  text.tokens.reserve(capacity);
  text.pages.resize(pools_.size());
  for (std::vector<int32_t>& pages : text.pages) pages.reserve(ceil_div(capacity, slots));
  return text;
}

// Pages are given back from the front, so the first that is needed tells for all.
bool PageTable::can_resume(const CachedText& text, int64_t length) const {
  for (size_t i = 0; i < pools_.size(); ++i) {
    const int64_t first = first_page_seen(pools_[i].window, length);
    if (first * slots < length && text.pages[i][first] == CachedText::no_page) return false;
  }
  return true;
}

void PageTable::share(const CachedText& from, int64_t length, CachedText& to) {
  to.tokens.assign(from.tokens.begin(), from.tokens.begin() + length);
  to.regime = from.regime;
  to.salt = from.salt;
  if (length == from.length() && from.state_slot != CachedText::no_page) {
    to.state_slot = from.state_slot;
    ++state_slots_.holders[to.state_slot];
  }
  for (size_t i = 0; i < pools_.size(); ++i) {
    std::vector<int32_t>& pages = to.pages[i];
    pages.assign(from.pages[i].begin(), from.pages[i].begin() + ceil_div(length, slots));
    for (const int32_t page : pages) {
      if (page != CachedText::no_page) ++pools_[i].holders[page];
    }
  }
}

void PageTable::cut(CachedText& text, int64_t length) {
  if (length == 0 || length < text.length()) state_slots_.give_back(text.state_slot);
  text.tokens.resize(length);
  for (size_t i = 0; i < pools_.size(); ++i) {
    for (std::vector<int32_t>& pages = text.pages[i]; std::ssize(pages) > ceil_div(length, slots);) {
      pools_[i].give_back(pages.back());
      pages.pop_back();
    }
  }
}

// A text's first token starts its slot afresh, whatever that held.
bool PageTable::own_state_slot(CachedText& text) {
  const bool has_slot = text.state_slot != CachedText::no_page;
  if (state_slots_.holders.empty() || (has_slot && state_slots_.holders[text.state_slot] == 1)) return true;
  if (!has_free_slot()) return false;
  int32_t shared = std::exchange(text.state_slot, state_slots_.take());
  if (has_slot) copy_slot_(shared, text.state_slot);
  state_slots_.give_back(shared);
  return true;
}

bool PageTable::make_room(CachedText& text, int64_t count) {
  const int64_t length = text.length();
  for (size_t i = 0; i < pools_.size(); ++i) {
    Pool& pool = pools_[i];
    std::vector<int32_t>& pages = text.pages[i];
    for (int64_t behind = first_page_seen(pool.window, length - rewind_slack);
         behind > 0 && pages[behind - 1] != CachedText::no_page; --behind) {
      pool.give_back(pages[behind - 1]);
    }
    if (length % slots != 0 && pool.holders[pages[length / slots]] > 1) {
      if (pool.free.empty()) return false;
      int32_t shared = std::exchange(pages[length / slots], pool.take());
      copy_(i, shared, pages[length / slots]);
      pool.give_back(shared);
    }
    while (std::ssize(pages) < ceil_div(length + count, slots)) {
      if (pool.free.empty()) return false;
      pages.push_back(pool.take());
    }
  }
  return own_state_slot(text);
}

bool PageTable::fit_together(std::span<const Growth> texts) const {
  for (size_t i = 0; i < pools_.size(); ++i) {
    std::vector<bool> counted(pools_[i].holders.size());
    int64_t needed = 0;
    for (const auto& [text, length] : texts) {
      needed += most_pages(pools_[i].window, length, chunk_);
      // Only full pages stay shared.
      for (const int32_t page : std::span(text->pages[i]).first(text->length() / slots)) {
        if (page == CachedText::no_page) continue;
        needed -= counted[page] ? 1 : 0;
        counted[page] = true;
      }
    }
    if (needed > std::ssize(counted)) return false;
  }
  return true;
}

}  // namespace ck
