// Which pages of the KV cache, and which slots of recurrent state, hold which text. Nothing here touches
// them.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <ckernel/ops.h>

namespace ck {

/// What the KV cache holds of one sequence.
struct CachedText {
  /// In place of a page that a window has left behind.
  static constexpr int32_t no_page = -1;

  std::vector<int32_t> tokens;
  /// For each pool, the page of each `PageTable::slots` positions.
  std::vector<std::vector<int32_t>> pages;
  /// The slot with the recurrent state after its last token.
  int32_t state_slot = no_page;
  /// What its tokens are computed for: see LengthRegimes. Texts of two regimes share nothing.
  int64_t regime = 0;
  /// Nor do texts of two salts, so that the time of one user's request tells nothing of another's.
  std::string salt;

  bool may_share_with(const CachedText& other) const { return regime == other.regime && salt == other.salt; }
  int64_t length() const { return std::ssize(tokens); }
  bool holds_nothing() const { return tokens.empty() && pages.empty() && state_slot == no_page; }
};

/// Hands out pages, and counts the texts that hold each. A shared page is copied before it is written.
/// So is a shared slot, and a *snapshot* is therefore just a text that shares all of another.
/// Dense state has no pools, so its texts are only their tokens.
class PageTable {
 public:
  static constexpr int64_t slots = CK_PAGE_SLOTS;

  /// For the layers of one window, which is 0 for those that see everything.
  struct PoolSize {
    int64_t window = 0;
    int64_t pages = 0;
  };
  using CopyPage = std::function<void(size_t pool, int32_t from, int32_t to)>;
  struct StateSlots {
    int64_t count = 0;
    std::function<void(int32_t from, int32_t to)> copy;
  };

  /// The most pages that a text holds, if it grows by `chunk` tokens at a time.
  static int64_t most_pages(int64_t window, int64_t length, int64_t chunk);

  PageTable() = default;
  PageTable(std::span<const PoolSize> sizes, int64_t chunk, CopyPage copy, StateSlots state);

  /// It can grow to `capacity` tokens with no allocation.
  CachedText empty_text(int64_t capacity) const;
  /// Whether the text can go on from an earlier `length`: not once a window has given back what that needs.
  bool can_resume(const CachedText& text, int64_t length) const;
  /// Makes `to`, which must be empty, hold the start of `from`. A slot goes only with the whole text.
  void share(const CachedText& from, int64_t length, CachedText& to);
  void cut(CachedText& text, int64_t length);
  /// Gives the text a slot and pages of its own for `count` more tokens. False if a pool has run out: it may
  /// then be asked again.
  [[nodiscard]] bool make_room(CachedText& text, int64_t count);
  bool has_free_slot() const { return !state_slots_.free.empty(); }

  struct Growth {
    const CachedText* text;
    int64_t length;
  };
  /// Whether these texts could all reach their lengths, if no other held a page.
  bool fit_together(std::span<const Growth> texts) const;

 private:
  struct Pool {
    Pool() = default;
    explicit Pool(PoolSize size);

    int64_t window = 0;
    std::vector<int32_t> holders;
    /// The last one goes first, so that memory is used again before more is touched.
    std::vector<int32_t> free;

    int32_t take();
    void give_back(int32_t& page);
  };

  bool own_state_slot(CachedText& text);

  std::vector<Pool> pools_;
  Pool state_slots_;
  int64_t chunk_ = 0;
  CopyPage copy_;
  decltype(StateSlots::copy) copy_slot_;
};

}  // namespace ck
