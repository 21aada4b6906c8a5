// Runs single ops on a caller's memory, with the kernels that the planner would choose.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>

#include "ir/dtype.hpp"

namespace ck::compat {

/// A dense matrix, or without `columns` a vector. With no data it is an argument that is absent.
struct Array {
  Array() = default;
  Array(const float* values, int64_t outer, int64_t inner = 0) : data(values), rows(outer), columns(inner) {}
  Array(const uint16_t* values, int64_t outer, int64_t inner = 0)
      : data(values), dtype(DType::bf16), rows(outer), columns(inner) {}

  const void* data = nullptr;
  DType dtype = DType::fp32;
  int64_t rows = 0;
  int64_t columns = 0;
};

/// A number or a choice. A list of axes is written as letters.
struct Attribute {
  std::string_view name;
  std::variant<double, std::string_view> value;
};

/// `args` are in the op's order. `threads` is the most to use, or below 1 for the default. The backends
/// are loaded once, and each calling thread keeps its recent plans and its scratch memory.
void run_op(std::string_view op, std::initializer_list<Array> args,
            std::initializer_list<Attribute> attrs = {}, int threads = 1);

/// Between fp32 and bf16.
inline void cast(const auto* from, auto* to, int64_t rows, int64_t columns, int threads = 1) {
  run_op("cast", {{from, rows, columns}, {to, rows, columns}}, {}, threads);
}

/// This thread's room for `count` floats. It lasts until the thread asks again.
float* thread_room(int64_t count);

/// Arrays of these sizes in that room.
template <class... Sizes>
auto temporaries(Sizes... sizes) {
  float* next = thread_room((int64_t{sizes} + ...));
  return std::array{((next += sizes) - sizes)...};
}

}  // namespace ck::compat
