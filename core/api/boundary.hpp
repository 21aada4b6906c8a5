// What stands between a C caller and the engine: checks of arguments, and the end of every exception.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include <ckernel/ckernel.h>

#include "ir/graph.hpp"
#include "support/error.hpp"

namespace ck::api {

/// A failure that has a status of its own.
class StatusError : public Error {
 public:
  StatusError(ck_status code, const std::string& message) : Error(message), status(code) {}
  ck_status status;
};

template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args&&... args) {
  throw StatusError(CK_ERROR_ARGUMENT, fmt::format(format, std::forward<Args>(args)...));
}

struct Failure {
  ck_status status;
  /// It lasts as long as the exception.
  const char* message;
};

/// What the exception being handled is to a C caller.
Failure current_failure() noexcept;

/// Keeps the message of the exception being handled for ck_last_error(), and returns its status.
ck_status record_failure() noexcept;

/// The whole of an exported function.
ck_status guard(const auto& body) noexcept {
  try {
    body();
    return CK_OK;
  } catch (...) {
    return record_failure();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) misuse("'{}' is null", name);
  return *pointer;
}

/// Clears a function's results, so that they are empty after a failure, and then requires them.
template <class... T>
void clear_results(T*... results) {
  ((results == nullptr ? void() : void(*results = {})), ...);
  if ((!results || ...)) misuse("a pointer for the result is null");
}

inline std::string required_text(const char* text, const char* name) { return &required(text, name); }
inline std::string optional_text(const char* text) { return text == nullptr ? "" : text; }

template <class T>
std::span<const T> list_of(const T* items, size_t count, const char* name) {
  if (count > PTRDIFF_MAX / sizeof(std::array<T, 1>)) misuse("'{}' cannot have {} elements", name, count);
  return count == 0 ? std::span<const T>() : std::span(&required(items, name), count);
}

int64_t in_range(int64_t value, int64_t min, int64_t max, const char* name);
void check_flags(uint64_t flags, uint64_t known);

/// Fails on a size that cannot be right, or if a member past the `known` bytes is in use.
void check_struct(const void* given, size_t size, size_t known, const char* name);

/// A caller's struct of any release as one of this release. What it lacks is zero, as is all of a null one.
template <class T>
T read_options(const T* given, const char* name) {
  T ours{};
  if (given == nullptr) return ours;
  check_struct(given, given->struct_size, sizeof ours, name);
  std::memcpy(&ours, given, std::min(given->struct_size, sizeof ours));
  return ours;
}

template <class T>
T read_struct(const T* given, const char* name) {
  return read_options(&required(given, name), name);
}

DType read_dtype(ck_dtype dtype);
/// A copy of the array, with its name.
std::pair<std::string, Tensor> read_array(const ck_array* given);

}  // namespace ck::api
