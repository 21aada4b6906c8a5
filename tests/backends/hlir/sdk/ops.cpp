// The builder's ops. Each records how it prints, and what it computes under XLA's semantics.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include <ckernel/dtype.h>

#include "module.hpp"

namespace builder {
namespace {

using namespace hlir;

Op record(Function& function, Node node) {
  node.function = &function;
  return {&function.nodes.emplace_back(std::move(node))};
}

Op record(const std::vector<Op>& operands, Node node) {
  for (const Op& operand : operands) {
    expect(operand.node_ != nullptr && operand.node_->function == operands[0].node_->function,
           "the operands of " + node.op + " to be of one function");
    node.operands.push_back(operand.node_);
  }
  return record(*operands.at(0).node_->function, std::move(node));
}

const Ints& shape_of(const Op& op) { return op.node_->type.shape_; }

Ints strides_of(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

/// For each index of `shape` in row-major order, its sum of products with the strides.
Ints offsets_of(const Ints& shape, const Ints& strides, int64_t start = 0) {
  Ints offsets{start};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Ints finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

/// The offsets in a tensor of all indices along some of its axes.
Ints offsets_along(const Ints& shape, const Ints& axes) {
  Ints extents;
  Ints strides;
  for (const int64_t axis : axes) {
    extents.push_back(shape.at(axis));
    strides.push_back(strides_of(shape).at(axis));
  }
  return offsets_of(extents, strides);
}

Ints other_axes(const Ints& shape, const Ints& some, const Ints& more = {}) {
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(some, axis) + std::ranges::count(more, axis) == 0) axes.push_back(axis);
  }
  return axes;
}

Op rearranged(const char* name, Op x, Type type, Attributes attributes, Ints offsets) {
  return record({x}, {name, {}, type, attributes, [offsets](const Operands& in) {
                        Data out;
                        for (const int64_t offset : offsets) out.push_back(in[0]->at(offset));
                        return out;
                      }});
}

/// `function` gets an element of each of up to three operands.
Op elementwise(const char* name, std::vector<Op> operands, Type type,
               std::function<double(double, double, double)> function) {
  for (const Op& operand : operands)
    expect(shape_of(operand) == type.shape_, std::string("one shape in ") + name);
  return record(operands, {name, {}, type, {}, [function](const Operands& in) {
                             Data out(in[0]->size());
                             for (size_t i = 0; i < out.size(); ++i)
                               out[i] = function((*in[0])[i], (*in[1 % in.size()])[i], (*in.back())[i]);
                             return out;
                           }});
}

Op unary(const char* name, Op x, Type type, std::function<double(double)> function) {
  return elementwise(name, {x}, type, [function](double a, double, double) { return function(a); });
}

Op binary(const char* name, Op lhs, Op rhs, Ints broadcast, Type type,
          std::function<double(double, double)> function) {
  expect(broadcast.empty(), "no implicit broadcast");
  return elementwise(name, {lhs, rhs}, type,
                     [function](double a, double b, double) { return function(a, b); });
}

std::string float_text(float value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.6e", value);
  if (std::strtof(text.data(), nullptr) != value) std::snprintf(text.data(), text.size(), "%.8e", value);
  return text.data();
}

std::string integer_text(int64_t value) { return std::to_string(value) + " : i64"; }

}  // namespace

Op Const(std::shared_ptr<Builder> builder, void* data, Type type) {
  const bool is_float = type.element_.name_ == "f32";
  expect(is_float || type.element_.name_ == "i32", "a constant of F32 or S32");
  Data values(count_of(type.shape_));
  std::vector<std::string> texts;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = is_float ? double{static_cast<float*>(data)[i]} : static_cast<int32_t*>(data)[i];
    texts.push_back(is_float ? float_text(static_cast<float>(values[i]))
                             : std::to_string(std::lround(values[i])));
  }
  return record(builder->GetModule()->function("main"),
                {"constant", {}, type, {}, [values](const Operands&) { return values; }, dense_text(texts)});
}

Op Iota(std::shared_ptr<Builder> builder, int64_t dimension, Type type) {
  Ints strides(type.shape_.size());
  strides.at(dimension) = 1;
  const Ints values = offsets_of(type.shape_, strides);
  return record(builder->GetModule()->function("main"),
                {"iota", {}, type, {{"iota_dimension", integer_text(dimension)}}, [values](const Operands&) {
                   return Data(values.begin(), values.end());
                 }});
}

Op Add(Op lhs, Op rhs, Ints broadcast_dimensions, Type type) {
  return binary("add", lhs, rhs, broadcast_dimensions, type, std::plus<>());
}
Op Sub(Op lhs, Op rhs, Ints broadcast_dimensions, Type type) {
  return binary("sub", lhs, rhs, broadcast_dimensions, type, std::minus<>());
}
Op Mul(Op lhs, Op rhs, Ints broadcast_dimensions, Type type) {
  return binary("mul", lhs, rhs, broadcast_dimensions, type, std::multiplies<>());
}
Op Div(Op lhs, Op rhs, Ints broadcast_dimensions, Type type) {
  return binary("div", lhs, rhs, broadcast_dimensions, type,
                [whole = type.element_.name_ == "i32"](double a, double b) {
                  return whole ? std::trunc(a / b) : a / b;
                });
}
Op Min(Op lhs, Op rhs, Ints broadcast_dimensions, Type type) {
  return binary("min", lhs, rhs, broadcast_dimensions, type,
                [](double a, double b) { return std::min(a, b); });
}
Op Max(Op lhs, Op rhs, Ints broadcast_dimensions, Type type) {
  return binary("max", lhs, rhs, broadcast_dimensions, type,
                [](double a, double b) { return std::max(a, b); });
}

Op Neg(Op x, Type type) { return unary("neg", x, type, std::negate<>()); }
Op Exp(Op x, Type type) {
  return unary("exp", x, type, [](double a) { return std::exp(a); });
}
Op Tanh(Op x, Type type) {
  return unary("tanh", x, type, [](double a) { return std::tanh(a); });
}
Op Log(Op x, Type type) {
  return unary("log", x, type, [](double a) { return std::log(a); });
}
Op Rsqrt(Op x, Type type) {
  return unary("rsqrt", x, type, [](double a) { return 1 / std::sqrt(a); });
}
Op Sin(Op x, Type type) {
  return unary("sin", x, type, [](double a) { return std::sin(a); });
}
Op Cos(Op x, Type type) {
  return unary("cos", x, type, [](double a) { return std::cos(a); });
}

Op Compare(Op lhs, Op rhs, std::string direction, Ints broadcast_dimensions, Type type) {
  const std::map<std::string, std::function<double(double, double)>> known{{"EQ", std::equal_to<>()},
                                                                           {"NE", std::not_equal_to<>()},
                                                                           {"LT", std::less<>()},
                                                                           {"GT", std::greater<>()}};
  expect(known.contains(direction), "EQ, NE, LT or GT");
  Op op = binary("compare", lhs, rhs, broadcast_dimensions, type, known.at(direction));
  op.SetAttribute("comparison_direction", Attribute(direction.c_str()));
  return op;
}

Op Select(Op pred, Op on_true, Op on_false, Type type) {
  return elementwise("select", {pred, on_true, on_false}, type,
                     [](double p, double a, double b) { return p != 0 ? a : b; });
}

Op Convert(Op x, Type type) {
  return unary("convert", x, type, [element = type.element_.name_](double value) {
    const auto single = static_cast<float>(value);
    if (element == "f16") return ck_fp16_to_fp32(ck_fp32_to_fp16(single));
    return element == "bf16" ? ck_bf16_to_fp32(ck_fp32_to_bf16(single)) : single;
  });
}

Op Reshape(Op x, Type type) {
  return rearranged("reshape", x, type, {}, offsets_of({count_of(shape_of(x))}, {1}));
}

Op Transpose(Op x, Ints permutation, Type type) {
  return rearranged("transpose", x, type, {{"permutation", dense_text(permutation)}},
                    offsets_along(shape_of(x), permutation));
}

Op BroadcastInDim(Op x, Ints broadcast_dimensions, Type type) {
  Ints strides(type.shape_.size());
  for (size_t i = 0; i < shape_of(x).size(); ++i)
    strides.at(broadcast_dimensions.at(i)) = strides_of(shape_of(x))[i];
  return rearranged("broadcast_in_dim", x, type, {{"broadcast_dimensions", dense_text(broadcast_dimensions)}},
                    offsets_of(type.shape_, strides));
}

Op Slice(Op x, Ints start, Ints limit, Ints strides, Type type) {
  Ints steps = strides_of(shape_of(x));
  int64_t first = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    first += start.at(i) * steps[i];
    steps[i] *= strides.at(i);
  }
  return rearranged("slice", x, type,
                    {{"start_indices", dense_text(start)},
                     {"limit_indices", dense_text(limit)},
                     {"strides", dense_text(strides)}},
                    offsets_of(type.shape_, steps, first));
}

Op Concatenate(std::vector<Op> parts, int64_t dimension, Type type) {
  const int64_t runs = count_of({type.shape_.begin(), type.shape_.begin() + dimension});
  return record(
      parts, {"concatenate", {}, type, {{"dimension", integer_text(dimension)}}, [runs](const Operands& in) {
                Data out;
                for (int64_t run = 0; run < runs; ++run) {
                  for (const Data* part : in) {
                    const int64_t size = std::ssize(*part) / runs;
                    out.insert(out.end(), part->begin() + run * size, part->begin() + (run + 1) * size);
                  }
                }
                return out;
              }});
}

Op Gather(Op x, Op indices, GatherDimensionNumbers numbers, Ints slice_sizes, bool sorted, Type type) {
  const int64_t width = shape_of(x).at(1);
  expect(numbers.offset_dims_ == Ints{1} && numbers.collapsed_slice_dims_ == Ints{0} &&
             numbers.start_index_map_ == Ints{0} && numbers.index_vector_dim_ == 1 &&
             slice_sizes == Ints{1, width},
         "a lookup of whole rows");
  const Attributes attributes{
      {"dimension_numbers",
       dictionary_text({{"offset_dims", dense_text(numbers.offset_dims_)},
                        {"collapsed_slice_dims", dense_text(numbers.collapsed_slice_dims_)},
                        {"start_index_map", dense_text(numbers.start_index_map_)},
                        {"index_vector_dim", integer_text(numbers.index_vector_dim_)}})},
      {"slice_sizes", dense_text(slice_sizes)},
      {"indices_are_sorted", sorted ? "true" : "false"}};
  return record({x, indices}, {"gather", {}, type, attributes, [width](const Operands& in) {
                                 Data out;
                                 for (const double row : *in[1]) {
                                   for (int64_t i = 0; i < width; ++i)
                                     out.push_back(in[0]->at(std::lround(row) * width + i));
                                 }
                                 return out;
                               }});
}

Op Reduce(std::vector<Op> inputs, std::vector<Op> inits, Ints dimensions, std::vector<std::string> regions,
          std::string kind, Type type) {
  expect(inputs.size() == 1 && inits.size() == 1 && regions.size() == 1 && kind.empty(), "one reduction");
  Module& module = *inputs[0].node_->function->module;
  const Node reducer = *module.function(regions[0]).result;
  expect(reducer.type.text_ == inits[0].GetType().text_, "a reducer of the type of the initial value");
  module.functions.remove_if([&](const Function& function) { return function.name == regions[0]; });

  const Ints kept = offsets_along(shape_of(inputs[0]), other_axes(shape_of(inputs[0]), dimensions));
  const Ints reduced = offsets_along(shape_of(inputs[0]), dimensions);
  const auto evaluate = [=](const Operands& in) {
    Data out(kept.size(), in[1]->at(0));
    for (const int64_t step : reduced) {
      Data next;
      for (const int64_t offset : kept) next.push_back(in[0]->at(offset + step));
      out = reducer.evaluate({&out, &next});
    }
    return out;
  };
  return record({inputs[0], inits[0]},
                {"reduce", {}, type, {{"dimensions", dense_text(dimensions)}}, evaluate, reducer.op});
}

Op DotGeneral(Op lhs, Op rhs, DotDimensionNumbers numbers, std::vector<std::string> precision, Type type) {
  expect(precision.empty(), "no precision");
  const auto offsets = [](const Ints& shape, const Ints& batch, const Ints& contracting) {
    return std::array{offsets_along(shape, batch),
                      offsets_along(shape, other_axes(shape, batch, contracting)),
                      offsets_along(shape, contracting)};
  };
  const auto left = offsets(shape_of(lhs), numbers.lhs_batch_, numbers.lhs_contracting_);
  const auto right = offsets(shape_of(rhs), numbers.rhs_batch_, numbers.rhs_contracting_);
  const auto evaluate = [left, right](const Operands& in) {
    Data out;
    for (size_t batch = 0; batch < left[0].size(); ++batch) {
      for (const int64_t row : left[1]) {
        for (const int64_t column : right[1]) {
          double& sum = out.emplace_back();
          for (size_t k = 0; k < left[2].size(); ++k)
            sum += in[0]->at(left[0][batch] + row + left[2][k]) *
                   in[1]->at(right[0][batch] + column + right[2][k]);
        }
      }
    }
    return out;
  };
  const std::string fields =
      dictionary_text({{"lhs_batching_dimensions", dense_text(numbers.lhs_batch_)},
                       {"rhs_batching_dimensions", dense_text(numbers.rhs_batch_)},
                       {"lhs_contracting_dimensions", dense_text(numbers.lhs_contracting_)},
                       {"rhs_contracting_dimensions", dense_text(numbers.rhs_contracting_)}});
  return record({lhs, rhs}, {"dot_general", {}, type, {{"dot_dimension_numbers", fields}}, evaluate});
}

Op Tuple(std::vector<Op> parts, Type type) { return record(parts, {"tuple", {}, type}); }

}  // namespace builder
