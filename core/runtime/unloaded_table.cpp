#include "runtime/unloaded_table.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.hpp"

namespace ck {
namespace {

/// `stored` is the end of `out`'s own memory, so each chunk's values overwrite only what is already read.
void widen_in_place(DType dtype, const std::byte* stored, float* out, int64_t count) {
  constexpr int64_t chunk = 1024;
  std::array<std::byte, chunk * sizeof(float)> copy;
  for (int64_t done = 0; done < count; done += chunk) {
    const int64_t taken = std::min(chunk, count - done);
    std::copy_n(stored + byte_size(dtype, done), byte_size(dtype, taken), copy.data());
    convert(dtype, copy.data(), DType::fp32, out + done, taken);
  }
}

}  // namespace

UnloadedTable::UnloadedTable(RowReader read, AbiNode& node, size_t arg) : read_(std::move(read)) {
  node.set_unloaded(arg, this, read_row);
}

void UnloadedTable::check() {
  if (has_failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void UnloadedTable::read_row(const ck_tensor* tensor, int64_t row, float* out) noexcept {
  auto& table = *static_cast<UnloadedTable*>(tensor->data);
  const auto dtype = static_cast<DType>(tensor->dtype);
  const int64_t columns = tensor->shape[1];
  try {
    if (row < 0 || row >= tensor->shape[0]) fail("a kernel asked for row {} of {}", row, tensor->shape[0]);
    std::byte* const stored = reinterpret_cast<std::byte*>(out + columns) - byte_size(dtype, columns);
    table.read_(row, 1, stored);
    if (dtype != DType::fp32) widen_in_place(dtype, stored, out, columns);
  } catch (...) {
    std::fill_n(out, columns, 0.0F);
    if (!table.has_failed_.exchange(true)) table.failure_ = std::current_exception();
  }
}

}  // namespace ck
