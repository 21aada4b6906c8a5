#include "api/boundary.hpp"

#include <cstdlib>

#include "generate/settings.hpp"
#include "host/discovery.hpp"
#include "host/resources.hpp"
#include "ir/structure.hpp"
#include "support/interruption.hpp"
#include "support/utf8.hpp"

namespace ck::api {
namespace {

constexpr size_t max_struct_bytes = 4096;

// Of a fixed size, so that recording a failure cannot fail.
thread_local std::array<char, 4096> last_error{};

void keep_as_last_error(std::string_view message) {
  size_t size = std::min(message.size(), last_error.size() - 1);
  const auto inside_character = [&] { return size < message.size() && utf8::is_continuation(message[size]); };
  while (size > 0 && inside_character()) --size;
  last_error[message.copy(last_error.data(), size)] = '\0';
}

bool is_dtype(ck_dtype dtype) { return dtype <= CK_FP8; }

}  // namespace

Failure current_failure() noexcept {
  try {
    throw;
  } catch (const StatusError& error) {
    return {error.status, error.what()};
  } catch (const Interrupted& error) {
    return {CK_ERROR_INTERRUPTED, error.what()};
  } catch (const PromptTooLong& error) {
    return {CK_ERROR_CONTEXT_FULL, error.what()};
  } catch (const BackendUnavailable& error) {
    return {CK_ERROR_BACKEND, error.what()};
  } catch (const OutOfMemory& error) {
    return {CK_ERROR_MEMORY, error.what()};
  } catch (const std::bad_alloc&) {
    return {CK_ERROR_MEMORY, "out of memory"};
  } catch (const std::exception& error) {
    return {CK_ERROR_FAILED, error.what()};
  } catch (...) {
    return {CK_ERROR_FAILED, "a backend or a handler threw an exception"};
  }
}

ck_status record_failure() noexcept {
  const Failure failure = current_failure();
  keep_as_last_error(failure.message);
  return failure.status;
}

int64_t in_range(int64_t value, int64_t min, int64_t max, const char* name) {
  if (value < min || value > max) misuse("'{}' is {}, but must be from {} to {}", name, value, min, max);
  return value;
}

void check_flags(uint64_t flags, uint64_t known) {
  if ((flags & ~known) != 0) misuse("this release does not know the flags {:#x}", flags & ~known);
}

void check_struct(const void* given, size_t size, size_t known, const char* name) {
  if (size < sizeof size || size > max_struct_bytes || size % sizeof size != 0) {
    misuse("the struct_size of '{}' is {}; set it to the struct's sizeof", name, size);
  }
  const auto* bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + std::min(size, known), bytes + size, [](char byte) { return byte != 0; })) {
    misuse("'{}' sets a member that this release does not know", name);
  }
}

DType read_dtype(ck_dtype dtype) {
  if (!is_dtype(dtype)) misuse("{} is not a dtype", dtype);
  return static_cast<DType>(dtype);
}

std::pair<std::string, Tensor> read_array(const ck_array* given) {
  const ck_array array = read_struct(given, "array");
  std::string name = required_text(array.name, "name");
  Tensor tensor{read_dtype(array.dtype)};
  for (const int64_t extent : list_of(array.shape, in_range(array.rank, 0, max_rank, "rank"), "shape")) {
    tensor.shape.push_back(in_range(extent, 1, max_buffer_bytes, "shape"));
  }
  const int64_t bytes = byte_size(tensor.dtype, element_count(tensor.shape));
  if (std::cmp_not_equal(array.bytes, bytes)) {
    misuse("array '{}' has {} bytes, but {} {} takes {}", name, array.bytes, name_of(tensor.dtype),
           describe(tensor.shape), bytes);
  }
  const auto data = list_of(static_cast<const std::byte*>(array.data), array.bytes, "data");
  tensor.bytes.assign(data.begin(), data.end());
  return {std::move(name), std::move(tensor)};
}

}  // namespace ck::api

const char* ck_last_error() { return ck::api::last_error.data(); }

const ck_version_info* ck_version() {
  static constexpr ck_version_info version{sizeof version, CKERNEL_VERSION, CK_API_MAJOR,
                                           CK_API_MINOR,   CK_ABI_MAJOR,    CK_ABI_MINOR};
  return &version;
}

void ck_free(void* memory) { std::free(memory); }

const char* ck_dtype_name(ck_dtype dtype) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are whole string literals.
  return ck::api::is_dtype(dtype) ? name_of(static_cast<ck::DType>(dtype)).data() : nullptr;
}
