#include "conformance/harness/guarded.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "support/arithmetic.hpp"
#include "support/file.hpp"

namespace ck::conformance {
namespace {

// Wide enough that a stray row does not jump over it.
constexpr int64_t guard_bytes = 1 << 20;
constexpr std::array nan_pattern{std::byte{0xE5}, std::byte{0xFF}};
// A NaN too, so that a read of the margins shows in the results.
constexpr std::byte margin_fill{0xFF};

std::vector<const Guarded*> live;

}  // namespace

void fill_with_nan(std::span<std::byte> bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = nan_pattern[i % 2];
}

bool is_nan_fill(std::span<const std::byte> bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] != nan_pattern[i % 2]) return false;
  }
  return true;
}

Guarded::Guarded(std::string name, int64_t size, int64_t alignment, Edge edge) : name_(std::move(name)) {
  const int64_t usable = round_up(size, sysconf(_SC_PAGESIZE));
  const size_t length = usable + 2 * guard_bytes;
  void* start = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail("cannot allocate {} for {}", format_bytes(size), name_);
  mapping_ = {static_cast<std::byte*>(start), length};
  pages_ = mapping_.subspan(guard_bytes, usable);
  bytes_ = pages_.subspan(edge == Edge::start ? 0 : usable - round_up(size, alignment), size);
  if (mprotect(pages_.data(), usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(start, length);
    fail("cannot allocate {} for {}", format_bytes(size), name_);
  }
  madvise(pages_.data(), usable, MADV_POPULATE_WRITE);  // Faster than a fault for each page.
  std::fill(pages_.data(), bytes_.data(), margin_fill);
  std::fill(bytes_.data() + size, pages_.data() + usable, margin_fill);
  live.push_back(this);
}

Guarded::~Guarded() {
  std::erase(live, this);
  munmap(mapping_.data(), mapping_.size());
}

void Guarded::make_read_only() { mprotect(pages_.data(), pages_.size(), PROT_READ); }

void Guarded::check_margins() const {
  const size_t before = bytes_.data() - pages_.data();
  for (const std::span<std::byte> margin : {pages_.first(before), pages_.subspan(before + bytes_.size())}) {
    const auto changed = std::ranges::find_if(margin, [](std::byte value) { return value != margin_fill; });
    if (changed != margin.end()) fail("it wrote {}", describe(&*changed));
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
    const std::span<std::byte> mapping = buffer->mapping_;
    if (byte >= mapping.data() && byte < mapping.data() + mapping.size()) return buffer->describe(byte);
  }
  return {};
}

}  // namespace ck::conformance
