#include "formats/stored_tensors.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "support/error.hpp"

namespace ck {
namespace {

bool is_floating(const StoredTensor& tensor) { return tensor.dtype && tensor.dtype != DType::int32; }

/// Writes the elements from `first` on to `out`, as `dtype`.
void read_elements(const StoredTensor& tensor, int64_t first, int64_t count, DType dtype, std::byte* out) {
  const DType stored = *tensor.dtype;
  const auto read = [&](int64_t start, int64_t elements, std::byte* target) {
    tensor.file->read(tensor.offset + byte_size(stored, start),
                      std::span(target, byte_size(stored, elements)));
  };
  if (stored == dtype) return read(first, count, out);

  constexpr int64_t chunk = 16384;
  std::array<std::byte, chunk * sizeof(float)> scratch;
  for (int64_t done = 0; done < count; done += chunk) {
    const int64_t elements = std::min(chunk, count - done);
    read(first + done, elements, scratch.data());
    convert(stored, scratch.data(), dtype, out + byte_size(dtype, done), elements);
  }
}

template <size_t element_bytes>
void transpose(const std::byte* in, int64_t in_stride, int64_t rows, int64_t columns, std::byte* out,
               int64_t out_stride) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(out + (column * out_stride + row) * element_bytes,
                  in + (row * in_stride + column) * element_bytes, element_bytes);
    }
  }
}

/// The rows of the transposed tensor from `first_row` on, which are columns in the file.
std::vector<std::byte> read_transposed(const StoredTensor& tensor, int64_t first_row, const Shape& shape,
                                       DType dtype) {
  // A strip stays in the cache, and fills a cache line or more of each row of the result.
  constexpr int64_t strip_rows = 32;
  const int64_t stored_rows = tensor.shape[0];
  const int64_t stored_columns = tensor.shape[1];
  const auto transpose_strip = dtype == DType::fp32 ? transpose<4> : transpose<2>;
  std::vector<std::byte> result(byte_size(dtype, element_count(shape)));
  std::vector<std::byte> strip(byte_size(dtype, std::min(strip_rows, stored_rows) * stored_columns));
  for (int64_t row = 0; row < stored_rows; row += strip_rows) {
    const int64_t rows = std::min(strip_rows, stored_rows - row);
    read_elements(tensor, row * stored_columns, rows * stored_columns, dtype, strip.data());
    transpose_strip(strip.data() + byte_size(dtype, first_row), stored_columns, rows, shape[0],
                    result.data() + byte_size(dtype, row), stored_rows);
  }
  return result;
}

/// Puts the even rows of each head before its odd ones.
RowReader separate_halves(RowReader read, int64_t head_rows, int64_t row_bytes) {
  return [=, read = std::move(read)](int64_t first, int64_t rows, std::byte* out) {
    for (int64_t row = first; row < first + rows; ++row) {
      const int64_t in_head = row % head_rows;
      const int64_t half = head_rows / 2;
      read(row - in_head + in_head % half * 2 + in_head / half, 1, out + (row - first) * row_bytes);
    }
  };
}

RowReader open_rows(const StoredTensor& tensor, const Source& source, const Shape& shape, DType dtype) {
  const int64_t columns = element_count(std::span(shape).subspan(1));
  if (!source.transpose) {
    return [tensor, dtype, columns, start = source.first_row](int64_t first, int64_t rows, std::byte* out) {
      read_elements(tensor, (start + first) * columns, rows * columns, dtype, out);
    };
  }
  // Blocks run along the rows, so they can be made only once the matrix is transposed.
  const DType held = is_quantized(dtype) ? *tensor.dtype : dtype;
  const auto matrix =
      std::make_shared<const std::vector<std::byte>>(read_transposed(tensor, source.first_row, shape, held));
  return [matrix, held, dtype, columns](int64_t first, int64_t rows, std::byte* out) {
    convert(held, matrix->data() + byte_size(held, first * columns), dtype, out, rows * columns);
  };
}

/// The shape that the tensor behind `weight` must have.
Shape stored_shape(const Buffer& weight, Shape shape) {
  const Source source = source_of(weight);
  if (shape.empty() || weight.dtype == DType::int32) fail("it needs an axis and a floating-point dtype");
  const int64_t total_rows = source.total_rows == 0 ? shape[0] : source.total_rows;
  if (source.first_row < 0 || total_rows < shape[0] || source.first_row > total_rows - shape[0]) {
    fail("{} rows from row {} on do not fit in {} rows", shape[0], source.first_row, total_rows);
  }
  if (source.interleaved_heads != 0 && shape[0] % (2 * source.interleaved_heads) != 0) {
    fail("{} rows are not {} heads of two halves", shape[0], source.interleaved_heads);
  }
  shape[0] = total_rows;
  if (source.transpose) {
    if (shape.size() != 2) fail("only a matrix can be transposed");
    std::swap(shape[0], shape[1]);
  }
  return shape;
}

}  // namespace

Source source_of(const Buffer& weight) { return weight.source.value_or(Source{weight.name}); }

StoredTensors::StoredTensors(fs::path path, ByName<StoredTensor> tensors)
    : path_(std::move(path)), tensors_(std::move(tensors)) {}

const StoredTensor& StoredTensors::at(std::string_view name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) fail("{}: tensor '{}' is missing", path_.string(), name);
  return found->second;
}

bool StoredTensors::identical(std::string_view first, std::string_view second) const {
  const StoredTensor& a = at(first);
  const StoredTensor& b = at(second);
  if (!a.dtype || a.dtype != b.dtype || a.shape != b.shape) return false;
  constexpr int64_t chunk = 1 << 17;
  std::vector<std::byte> left(chunk);
  std::vector<std::byte> right(chunk);
  const int64_t bytes = byte_size(*a.dtype, element_count(a.shape));
  for (int64_t done = 0; done < bytes; done += chunk) {
    const size_t count = std::min(chunk, bytes - done);
    a.file->read(a.offset + done, {left.data(), count});
    b.file->read(b.offset + done, {right.data(), count});
    if (std::memcmp(left.data(), right.data(), count) != 0) return false;
  }
  return true;
}

void StoredTensors::check(const Buffer& weight, const Shape& shape) const {
  const std::string name = source_of(weight).tensor;
  const StoredTensor& tensor = at(name);
  if (!is_floating(tensor)) {
    fail("{}: tensor '{}' is {}; weights must be F32, BF16 or F16", tensor.file->path().string(), name,
         tensor.dtype_name);
  }
  const Shape expected =
      about(fmt::format("weight '{}'", weight.name), [&] { return stored_shape(weight, shape); });
  if (source_of(weight).transpose && is_quantized(*tensor.dtype)) {
    fail("{}: tensor '{}' is quantised, so it cannot be transposed", tensor.file->path().string(), name);
  }
  if (weight.dtype != tensor.dtype && (bit(weight.dtype) & conversion_targets) == 0) {
    fail("{}: tensor '{}' is {}, which cannot be converted to {}", tensor.file->path().string(), name,
         tensor.dtype_name, name_of(weight.dtype));
  }
  if (tensor.shape != expected) {
    fail("{}: tensor '{}' has shape {}, but the model needs {}", tensor.file->path().string(), name,
         describe(tensor.shape), describe(expected));
  }
}

RowReader StoredTensors::open(const Buffer& weight, const Shape& shape) const {
  check(weight, shape);
  const Source source = source_of(weight);
  RowReader read = open_rows(at(source.tensor), source, shape, weight.dtype);
  if (source.interleaved_heads != 0) {
    const int64_t row_bytes = byte_size(weight.dtype, element_count(std::span(shape).subspan(1)));
    read = separate_halves(std::move(read), shape[0] / source.interleaved_heads, row_bytes);
  }
  const std::string subject = fmt::format("{}: tensor '{}'", path_.string(), source.tensor);
  return [subject, read = std::move(read)](int64_t first, int64_t rows, std::byte* out) {
    about(subject, [&] { read(first, rows, out); });
  };
}

}  // namespace ck
