#include "runtime/pages.hpp"

#include <sys/mman.h>

#include "host/resources.hpp"

namespace ck {

Pages::Pages(int64_t bytes, Size size) {
  if (bytes == 0) return;
  size_t length = bytes + (size == Size::huge ? huge_bytes : 0);
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    throw OutOfMemory(fmt::format("cannot allocate {} of memory", format_bytes(bytes)));
  mapping_ = {start, Unmap{length}};
  count_as_taken(static_cast<int64_t>(length));
  if (size == Size::huge) std::align(huge_bytes, bytes, start, length);
  madvise(start, bytes, size == Size::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  data_ = static_cast<std::byte*>(start);
}

void Pages::zero() {
  if (mapping_) madvise(mapping_.get(), mapping_.get_deleter().bytes, MADV_DONTNEED);
}

void Pages::Unmap::operator()(void* mapping) const {
  munmap(mapping, bytes);
  count_as_taken(-static_cast<int64_t>(bytes));
}

}  // namespace ck
