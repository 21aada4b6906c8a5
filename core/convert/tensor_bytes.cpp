#include "convert/tensor_bytes.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>

#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// A thread takes a band at a time. After a round of so many for each thread, the bytes are handed on.
constexpr int64_t band_elements = 1 << 15;
constexpr int64_t bands_in_round = 32;

/// Rows that follow each other both in a piece and in the tensor.
struct RowRun {
  int64_t stored_row = 0;
  int64_t row = 0;
  int64_t count = 0;
  size_t piece = 0;
};

/// In the tensor's order.
std::vector<RowRun> runs_of(std::span<const TensorPiece> pieces) {
  std::vector<RowRun> runs;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const SourceLayout& layout = pieces[index].layout;
    const std::vector<int64_t>& order = pieces[index].order.rows;
    for (int64_t row = 0; row < layout.rows(); row += runs.back().count) {
      runs.push_back({layout.stored_row(row), order.empty() ? row : order.at(row),
                      order.empty() ? layout.adjacent_rows(row) : 1, index});
    }
  }
  std::ranges::sort(runs, {}, &RowRun::stored_row);
  int64_t end = 0;
  for (const RowRun& run : runs) end = run.stored_row == end ? end + run.count : -1;
  if (end != pieces.front().layout.total_rows()) fail("the model's weights do not fill it");
  return runs;
}

RowReader open_piece(const TensorPiece& piece, DType dtype, const WeightSource& source) {
  Buffer weight = piece.weight;
  weight.dtype = piece.order.columns.empty() ? dtype : DType::fp32;
  RowReader read = source.open(weight, piece.shape);
  if (piece.order.columns.empty()) return read;
  return [read = std::move(read), &order = piece.order.columns, dtype](int64_t first, int64_t rows,
                                                                       std::byte* out) {
    const size_t columns = order.size();
    std::vector<float> values(rows * columns);
    read(first, rows, reinterpret_cast<std::byte*>(values.data()));
    std::vector<float> moved(values.size());
    for (size_t start = 0; start < values.size(); start += columns) {
      for (size_t column = 0; column < columns; ++column)
        moved[start + column] = values[start + order[column]];
    }
    convert(DType::fp32, moved.data(), dtype, out, std::ssize(moved));
  };
}

/// Its units are the tensor's rows, or the matrices of a stack, as a RowReader's are.
class TensorReader {
 public:
  TensorReader(std::span<const TensorPiece> pieces, DType dtype, const WeightSource& source)
      : layout_(pieces.front().layout),
        runs_(runs_of(pieces)),
        row_bytes_(byte_size(dtype, layout_.columns())) {
    for (const TensorPiece& piece : pieces) readers_.push_back(open_piece(piece, dtype, source));
  }

  int64_t units() const { return layout_.is_stack() ? layout_.matrices() : layout_.total_rows(); }
  int64_t unit_elements() const { return unit_rows() * layout_.columns(); }
  int64_t unit_bytes() const { return unit_rows() * row_bytes_; }

  void read(int64_t first, int64_t count, std::byte* out) const {
    if (!layout_.is_stack()) return read_rows(first, first + count, out);
    if (runs_.size() == 1) return readers_.front()(first, count, out);
    for (int64_t i = 0; i < count; ++i) read_matrix(first + i, out + i * unit_bytes());
  }

 private:
  int64_t unit_rows() const { return layout_.is_stack() ? layout_.total_rows() : 1; }

  void read_rows(int64_t first, int64_t end, std::byte* out) const {
    auto run = std::ranges::upper_bound(runs_, first, {}, &RowRun::stored_row) - 1;
    for (int64_t row = first; row < end; ++run) {
      const int64_t count = std::min(run->stored_row + run->count, end) - row;
      readers_[run->piece](run->row + row - run->stored_row, count, out + (row - first) * row_bytes_);
      row += count;
    }
  }

  void read_matrix(int64_t matrix, std::byte* out) const {
    std::vector<std::byte> rows(unit_bytes());
    for (size_t piece = 0; piece < readers_.size(); ++piece) {
      readers_[piece](matrix, 1, rows.data());
      for (const RowRun& run : runs_) {
        if (run.piece == piece)
          std::memcpy(out + run.stored_row * row_bytes_, &rows[run.row * row_bytes_], run.count * row_bytes_);
      }
    }
  }

  const SourceLayout& layout_;
  std::vector<RowRun> runs_;
  int64_t row_bytes_;
  std::vector<RowReader> readers_;
};

/// Of several failures it throws the first band's, whichever came first in time.
void share_bands(const Workers& workers, int64_t bands, const std::function<void(int64_t)>& work) {
  std::vector<std::exception_ptr> failures(bands);
  std::atomic<int64_t> next = 0;
  workers.run([&](int /*worker*/) {
    for (int64_t band = next++; band < bands; band = next++) {
      try {
        work(band);
      } catch (...) {
        failures[band] = std::current_exception();
      }
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace

void make_tensor(std::span<const TensorPiece> pieces, DType dtype, const WeightSource& source,
                 const Workers& workers, const std::function<void(std::span<const std::byte>)>& sink) {
  const TensorReader reader(pieces, dtype, source);
  const int64_t band = ceil_div(band_elements, reader.unit_elements());
  const int64_t round = workers.count() * ceil_div(bands_in_round * band_elements, reader.unit_elements());
  std::vector<std::byte> bytes;
  for (int64_t first = 0; first < reader.units(); first += round) {
    const int64_t units = std::min(round, reader.units() - first);
    bytes.resize(units * reader.unit_bytes());
    share_bands(workers, ceil_div(units, band), [&](int64_t index) {
      const int64_t start = index * band;
      reader.read(first + start, std::min(band, units - start), &bytes[start * reader.unit_bytes()]);
    });
    sink(bytes);
  }
}

}  // namespace ck
