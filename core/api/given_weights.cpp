#include "api/given_weights.hpp"

#include "support/error.hpp"

namespace ck::api {

void GivenWeights::check(const Buffer& weight, const Shape& shape) const {
  const auto found = given_.find(weight.name);
  if (found == given_.end()) {
    if (!others_) fail("weight '{}' has no values: there is no checkpoint, and none were set", weight.name);
    return others_->check(weight, shape);
  }
  const Tensor& tensor = *found->second;
  if (tensor.shape != shape) {
    fail("weight '{}': its values have the shape {}, but the graph has {}", weight.name,
         describe(tensor.shape), describe(shape));
  }
  if (tensor.dtype != weight.dtype && (bit(weight.dtype) & conversion_targets) == 0) {
    fail("weight '{}': {} cannot be made from {}", weight.name, name_of(weight.dtype), name_of(tensor.dtype));
  }
}

RowReader GivenWeights::open(const Buffer& weight, const Shape& shape) const {
  const auto found = given_.find(weight.name);
  if (found == given_.end()) return others_->open(weight, shape);
  const int64_t columns = element_count(shape) / shape.front();
  return [tensor = found->second, dtype = weight.dtype, columns](int64_t first_row, int64_t rows,
                                                                 std::byte* out) {
    const std::byte* first = tensor->bytes.data() + byte_size(tensor->dtype, first_row * columns);
    convert(tensor->dtype, first, dtype, out, rows * columns);
  };
}

}  // namespace ck::api
