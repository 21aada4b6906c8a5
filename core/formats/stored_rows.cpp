#include "formats/stored_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

namespace ck {
namespace {

constexpr int64_t scratch_elements = 16384;
using Scratch = std::array<std::byte, scratch_elements * sizeof(float)>;

/// The pieces' elements, one after another, as a weight has them.
class Elements {
 public:
  Elements(std::vector<StoredTensor> pieces, Transform transform)
      : pieces_(std::move(pieces)), transform_(transform) {
    int64_t end = 0;
    for (const StoredTensor& piece : pieces_) ends_.push_back(end += element_count(piece.shape));
  }

  /// One that holds them exactly.
  DType dtype() const {
    const auto is_alike = [&](const StoredTensor& piece) { return piece.dtype == pieces_[0].dtype; };
    const bool as_stored = transform_ == Transform::none && std::ranges::all_of(pieces_, is_alike);
    return as_stored ? *pieces_[0].dtype : DType::fp32;
  }

  void read(int64_t first, int64_t count, DType dtype, std::byte* out) const {
    while (count > 0) {
      const auto piece = std::ranges::upper_bound(ends_, first) - ends_.begin();
      const int64_t taken = std::min(count, ends_[piece] - first);
      read_piece(pieces_[piece], piece == 0 ? first : first - ends_[piece - 1], taken, dtype, out);
      out += byte_size(dtype, taken);
      first += taken;
      count -= taken;
    }
  }

 private:
  void read_piece(const StoredTensor& piece, int64_t first, int64_t count, DType dtype,
                  std::byte* out) const {
    if (piece.dtype == dtype && transform_ == Transform::none) return piece.read(first, count, out);
    Scratch stored;
    for (int64_t done = 0; done < count; done += scratch_elements) {
      const int64_t taken = std::min(scratch_elements, count - done);
      piece.read(first + done, taken, stored.data());
      if (transform_ == Transform::none) {
        convert(*piece.dtype, stored.data(), dtype, out + byte_size(dtype, done), taken);
      } else {
        transform(*piece.dtype, stored.data(), dtype, out + byte_size(dtype, done), taken);
      }
    }
  }

  void transform(DType from, const std::byte* in, DType to, std::byte* out, int64_t count) const {
    std::array<float, scratch_elements> values;
    convert(from, in, DType::fp32, values.data(), count);
    for (float& value : std::span(values).first(count))
      value = transform_ == Transform::plus_one ? 1 + value : static_cast<float>(-std::exp(double{value}));
    convert(DType::fp32, values.data(), to, out, count);
  }

  std::vector<StoredTensor> pieces_;
  std::vector<int64_t> ends_;
  Transform transform_;
};

template <size_t element_bytes>
void copy_column(const std::byte* in, int64_t stride, int64_t count, std::byte* out) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(out + i * element_bytes, in + i * stride * element_bytes, element_bytes);
}

class StoredRows {
 public:
  StoredRows(std::vector<StoredTensor> pieces, const SourceLayout& layout, DType dtype)
      : elements_(std::move(pieces), layout.source().transform),
        layout_(layout),
        dtype_(dtype),
        exact_(elements_.dtype()) {}

  int64_t bytes(int64_t rows) const { return byte_size(dtype_, rows * layout_.columns()); }

  /// Blocks run along the rows, so they can be made only once a matrix is transposed.
  DType transposed_dtype() const { return is_quantized(dtype_) ? exact_ : dtype_; }

  std::vector<std::byte> transposed(int64_t matrix) const {
    // A strip stays in the cache, and fills a cache line or more of each row of the result.
    constexpr int64_t strip_rows = 32;
    const DType held = transposed_dtype();
    const int64_t size = byte_size(held, 1);
    const int64_t columns = layout_.columns();
    const int64_t width = layout_.total_rows();
    const auto copy = held == DType::fp32 ? copy_column<4> : copy_column<2>;
    std::vector<std::byte> result(layout_.rows() * columns * size);
    std::vector<std::byte> strip(std::min(strip_rows, columns) * width * size);
    for (int64_t column = 0; column < columns; column += strip_rows) {
      const int64_t count = std::min(strip_rows, columns - column);
      elements_.read((matrix * columns + column) * width, count * width, held, strip.data());
      for (int64_t row = 0; row < layout_.rows(); ++row)
        copy(&strip[layout_.stored_row(row) * size], width, count, &result[(row * columns + column) * size]);
    }
    return result;
  }

  void read_matrix(int64_t matrix, std::byte* out) const {
    if (!layout_.source().transpose) return read(matrix, 0, layout_.rows(), out);
    convert(transposed_dtype(), transposed(matrix).data(), dtype_, out, layout_.rows() * layout_.columns());
  }

  /// Of a matrix that is not stored transposed.
  void read(int64_t matrix, int64_t first, int64_t rows, std::byte* out) const {
    if (has_short_runs()) return pick(matrix, first, rows, out);
    for (int64_t row = first, count = 0; row < first + rows; row += count) {
      count = std::min(layout_.adjacent_rows(row), first + rows - row);
      elements_.read(start_of(matrix, row), count * layout_.columns(), dtype_, out + bytes(row - first));
    }
  }

 private:
  int64_t start_of(int64_t matrix, int64_t row) const {
    return (matrix * layout_.total_rows() + layout_.stored_row(row)) * layout_.columns();
  }

  bool has_short_runs() const {
    const Source& source = layout_.source();
    if (source.run_rows == 0 && source.interleaved_heads == 0) return false;
    // Half of an interleaved head is every second row.
    const int64_t stride = source.run_rows == 0 ? 2 : source.run_stride;
    return stride <= layout_.total_rows() &&
           byte_size(exact_, stride * layout_.columns()) <= int64_t{sizeof(Scratch) / 8};
  }

  /// Reads the gaps too, which costs less than a system call for each run.
  void pick(int64_t matrix, int64_t first, int64_t rows, std::byte* out) const {
    const int64_t columns = layout_.columns();
    const int64_t capacity = int64_t{sizeof(Scratch)} / byte_size(exact_, columns) * columns;
    int64_t last_end = 0;
    for (int64_t row = first; row < first + rows; ++row)
      last_end = std::max(last_end, start_of(matrix, row) + columns);
    Scratch window;
    int64_t begin = 0;
    int64_t end = 0;
    for (int64_t row = first, count = 0; row < first + rows; row += count) {
      count = std::min(layout_.adjacent_rows(row), first + rows - row);
      const int64_t start = start_of(matrix, row);
      if (start < begin || start + count * columns > end) {
        begin = start;
        end = std::min(begin + capacity, last_end);
        elements_.read(begin, end - begin, exact_, window.data());
      }
      convert(exact_, &window[byte_size(exact_, start - begin)], dtype_, out + bytes(row - first),
              count * columns);
    }
  }

  Elements elements_;
  SourceLayout layout_;
  DType dtype_;
  DType exact_;
};

}  // namespace

RowReader open_stored_rows(std::vector<StoredTensor> pieces, const SourceLayout& layout, const Shape& shape,
                           DType dtype) {
  const auto stored = std::make_shared<const StoredRows>(std::move(pieces), layout, dtype);
  if (layout.is_stack()) {
    return [stored, each = layout.matrices() / shape[0], bytes = stored->bytes(layout.rows())](
               int64_t first, int64_t count, std::byte* out) {
      for (int64_t i = 0; i < count * each; ++i) stored->read_matrix(first * each + i, out + i * bytes);
    };
  }
  if (!layout.source().transpose)
    return [stored](int64_t first, int64_t rows, std::byte* out) { stored->read(0, first, rows, out); };
  return [matrix = std::make_shared<const std::vector<std::byte>>(stored->transposed(0)),
          held = stored->transposed_dtype(), dtype,
          columns = layout.columns()](int64_t first, int64_t rows, std::byte* out) {
    convert(held, matrix->data() + byte_size(held, first * columns), dtype, out, rows * columns);
  };
}

}  // namespace ck
