// A program that links this file has its own malloc, which counts and then calls glibc's.
#include "conformance/harness/allocations.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/auxv.h>

#include <cerrno>
#include <cstdlib>

#include "support/error.hpp"

namespace {

bool watching = false;
bool allocated = false;

// The dynamic loader allocates a library's thread-local variables at their first use.
bool is_in_loader(const void* code) {
  Dl_info info{};
  return dladdr(code, &info) != 0 && reinterpret_cast<uintptr_t>(info.dli_fbase) == getauxval(AT_BASE);
}

void record(const void* caller) {
  if (watching && !is_in_loader(caller)) allocated = true;
}

}  // namespace

// A sanitizer brings its own malloc, and allocations then go unnoticed.
#if !defined(CKERNEL_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// The names are glibc's.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  record(__builtin_return_address(0));
  return __libc_malloc(size);
}

void* calloc(size_t count, size_t size) noexcept {
  record(__builtin_return_address(0));
  return __libc_calloc(count, size);
}

void* realloc(void* old, size_t size) noexcept {
  record(__builtin_return_address(0));
  return __libc_realloc(old, size);
}

void* memalign(size_t alignment, size_t size) noexcept {
  record(__builtin_return_address(0));
  return __libc_memalign(alignment, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  *result = memalign(alignment, size);
  return *result == nullptr ? ENOMEM : 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#endif

namespace ck::conformance {

void forbid_allocation(const std::function<void()>& action) {
  allocated = false;
  watching = true;
  action();
  watching = false;
  if (allocated) fail("it allocated memory");
}

}  // namespace ck::conformance
