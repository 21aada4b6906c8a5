#include "conformance/harness/guarded.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <vector>

#include "support/arithmetic.hpp"
#include "support/descriptor.hpp"
#include "support/file.hpp"

namespace ck::conformance {
namespace {

// Wide enough that a stray row does not jump over it.
constexpr int64_t guard_bytes = 1 << 20;
constexpr std::array nan_pattern{std::byte{0xE5}, std::byte{0xFF}};
// A NaN too, so that a read of the margins shows in the results.
constexpr std::byte margin_fill{0xFF};
constexpr int64_t most_spare_bytes = 32 << 20;

std::vector<const Guarded*> live;

std::span<std::byte> with_guards(std::span<std::byte> pages) {
  return {pages.data() - guard_bytes, pages.size() + 2 * guard_bytes};
}

/// Writable pages between guards. They are used again, as mapping them takes longer than most kernels do.
class GuardedPages {
 public:
  /// With any content. Null if there is no memory.
  std::byte* take(int64_t size) {
    if (const auto found = spare_.find(size); found != spare_.end()) {
      spare_bytes_ -= size;
      return spare_.extract(found).mapped();
    }
    void* start = mmap(nullptr, size + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    std::byte* const pages = static_cast<std::byte*>(start) + guard_bytes;
    // QEMU refuses an empty range, which Linux allows.
    if (size > 0 && mprotect(pages, size, PROT_READ | PROT_WRITE) != 0) {
      unmap(pages, size);
      return nullptr;
    }
    madvise(pages, size, MADV_POPULATE_WRITE);  // Faster than a fault for each page.
    return pages;
  }

  void give_back(std::byte* pages, int64_t size, bool read_only) {
    if (read_only && mprotect(pages, size, PROT_READ | PROT_WRITE) != 0) return unmap(pages, size);
    spare_.emplace(size, pages);
    for (spare_bytes_ += size; spare_bytes_ > most_spare_bytes;) {
      const auto largest = spare_.extract(std::prev(spare_.end()));
      spare_bytes_ -= largest.key();
      unmap(largest.mapped(), largest.key());
    }
  }

 private:
  static void unmap(std::byte* pages, int64_t size) { munmap(pages - guard_bytes, size + 2 * guard_bytes); }

  std::multimap<int64_t, std::byte*> spare_;
  int64_t spare_bytes_ = 0;
};

GuardedPages guarded_pages;

/// Whether the first `period` bytes repeat to the end.
bool repeats(std::span<const std::byte> bytes, size_t period) {
  return bytes.size() <= period || std::memcmp(bytes.data(), &bytes[period], bytes.size() - period) == 0;
}

}  // namespace

void fill_bytes(std::span<std::byte> bytes, std::byte value) {
  if (!bytes.empty()) std::memset(bytes.data(), static_cast<int>(value), bytes.size());
}

void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

void fill_with_nan(std::span<std::byte> bytes) {
  copy_bytes(std::span(nan_pattern).first(std::min(nan_pattern.size(), bytes.size())), bytes.data());
  for (size_t done = nan_pattern.size(); done < bytes.size(); done *= 2)
    copy_bytes(bytes.first(std::min(done, bytes.size() - done)), &bytes[done]);
}

bool is_nan_fill(std::span<const std::byte> bytes) {
  for (size_t i = 0; i < std::min(nan_pattern.size(), bytes.size()); ++i) {
    if (bytes[i] != nan_pattern[i]) return false;
  }
  return repeats(bytes, nan_pattern.size());
}

Guarded::Guarded(std::string name, int64_t size, int64_t alignment, Edge edge) : name_(std::move(name)) {
  const int64_t usable = round_up(size, sysconf(_SC_PAGESIZE));
  std::byte* const pages = guarded_pages.take(usable);
  if (pages == nullptr) fail("cannot allocate {} for {}", format_bytes(size), name_);
  pages_ = {pages, static_cast<size_t>(usable)};
  bytes_ = pages_.subspan(edge == Edge::start ? 0 : usable - round_up(size, alignment), size);
  fill_bytes(bytes_, std::byte{0});
  for (const std::span<std::byte> margin : margins()) fill_bytes(margin, margin_fill);
  live.push_back(this);
}

Guarded::~Guarded() {
  std::erase(live, this);
  guarded_pages.give_back(pages_.data(), std::ssize(pages_), read_only_);
}

void Guarded::make_read_only() {
  if (!pages_.empty() && mprotect(pages_.data(), pages_.size(), PROT_READ) != 0)
    fail_with_errno("an operand's memory", "protect");
  read_only_ = true;
}

std::array<std::span<std::byte>, 2> Guarded::margins() const {
  const size_t before = bytes_.data() - pages_.data();
  return {pages_.first(before), pages_.subspan(before + bytes_.size())};
}

void Guarded::check_margins() const {
  for (const std::span<std::byte> margin : margins()) {
    if (margin.empty() || (margin.front() == margin_fill && repeats(margin, 1))) continue;
    const auto changed = std::ranges::find_if(margin, [](std::byte value) { return value != margin_fill; });
    fail("it wrote {}", describe(&*changed));
  }
}

std::string Guarded::describe(const std::byte* address) const {
  const ptrdiff_t offset = address - bytes_.data();
  if (offset < 0) return fmt::format("byte {} before the start of {}", -offset, name_);
  if (offset < std::ssize(bytes_)) return fmt::format("byte {} of {}, which is read-only", offset, name_);
  return fmt::format("byte {} after the end of {}", offset - std::ssize(bytes_) + 1, name_);
}

std::string Guarded::describe_address(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  for (const Guarded* buffer : live) {
    const std::span<std::byte> mapping = with_guards(buffer->pages_);
    if (byte >= mapping.data() && byte < mapping.data() + mapping.size()) return buffer->describe(byte);
  }
  return {};
}

}  // namespace ck::conformance
