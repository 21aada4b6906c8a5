#include "formats/stored_tensors.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "formats/stored_rows.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

void check_dtype(const StoredTensor& tensor, std::string_view name, const Buffer& weight) {
  const auto refuse = [&](std::string_view cause) {
    fail("{}: tensor '{}' is {}", tensor.file->path().string(), name, cause);
  };
  if (!tensor.why_unread.empty()) refuse(tensor.why_unread);
  if (!tensor.dtype || tensor.dtype == DType::int32)
    refuse(tensor.dtype_name + "; weights must be F32, BF16 or F16");
  if (weight.source && weight.source->transpose && is_quantized(*tensor.dtype))
    refuse("quantised, so it cannot be transposed");
  if (weight.dtype != tensor.dtype && (bit(weight.dtype) & conversion_targets) == 0)
    refuse(fmt::format("{}, which cannot be converted to {}", tensor.dtype_name, name_of(weight.dtype)));
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The shape that a piece must have. One that is not of a stack may have any number of rows.
Shape shape_of_piece(const SourceLayout& layout, const StoredTensor& piece) {
  Shape shape = layout.stored_shape();
  // A norm's gains may be stored with a row for each group.
  if (without_ones(shape) == Shape{element_count(piece.shape)} && layout.source().pieces == 0)
    return piece.shape;
  if (layout.source().pieces == 0) return shape;
  if (layout.is_stack()) return {shape.begin() + 1, shape.end()};
  shape[0] = element_count(piece.shape) / layout.columns();
  return shape;
}

}  // namespace

void StoredTensor::read(int64_t first, int64_t count, std::byte* out) const {
  if (assemble) return assemble(first, count, out);
  file->read(offset + byte_size(*dtype, first), std::span(out, byte_size(*dtype, count)));
  file->check_unchanged();
}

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
  constexpr int64_t chunk = 1 << 16;
  std::vector<std::byte> left(byte_size(*a.dtype, chunk));
  std::vector<std::byte> right(left.size());
  const int64_t elements = element_count(a.shape);
  for (int64_t done = 0; done < elements; done += chunk) {
    const int64_t count = std::min(chunk, elements - done);
    a.read(done, count, left.data());
    b.read(done, count, right.data());
    if (std::memcmp(left.data(), right.data(), byte_size(*a.dtype, count)) != 0) return false;
  }
  return true;
}

DType StoredTensors::stored_dtype(const Buffer& weight) const {
  const Source source = source_of(weight);
  const std::vector<std::string> names = tensors_of(source);
  const DType first = *at(names.front()).dtype;
  const bool alike = std::ranges::all_of(names, [&](const auto& name) { return at(name).dtype == first; });
  return alike && source.transform == Transform::none ? first : DType::fp32;
}

void StoredTensors::check(const Buffer& weight, const Shape& shape) const {
  const Source source = source_of(weight);
  const std::vector<std::string> names = tensors_of(source);
  for (const std::string& name : names) check_dtype(at(name), name, weight);
  const SourceLayout layout = about(fmt::format("weight '{}'", weight.name), [&] {
    if (shape.empty() || weight.dtype == DType::int32) fail("it needs an axis and a floating-point dtype");
    return SourceLayout(source, shape);
  });
  int64_t elements = 0;
  for (const std::string& name : names) {
    const StoredTensor& tensor = at(name);
    const Shape expected = shape_of_piece(layout, tensor);
    if (without_ones(tensor.shape) != without_ones(expected)) {
      fail("{}: tensor '{}' has shape {}, but the model needs {}", tensor.file->path().string(), name,
           describe(tensor.shape), describe(expected));
    }
    elements += element_count(tensor.shape);
  }
  if (elements != element_count(layout.stored_shape())) {
    fail("{}: the {} tensors '{}' have {} rows in all, but the model needs {}", path_.string(), source.pieces,
         source.tensor, elements / layout.columns(), layout.total_rows());
  }
}

RowReader StoredTensors::open(const Buffer& weight, const Shape& shape) const {
  check(weight, shape);
  const Source source = source_of(weight);
  std::vector<StoredTensor> pieces;
  for (const std::string& name : tensors_of(source)) pieces.push_back(at(name));
  RowReader read = open_stored_rows(std::move(pieces), SourceLayout(source, shape), shape, weight.dtype);
  const std::string subject = fmt::format("{}: tensor '{}'", path_.string(), source.tensor);
  return [subject, read = std::move(read)](int64_t first, int64_t rows, std::byte* out) {
    about(subject, [&] { read(first, rows, out); });
  };
}

}  // namespace ck
