#pragma once

#include <span>

#include <ckernel/ops.h>
#include <ckernel/tensor_op.h>

#include "loops/dimension.hpp"
#include "runtime/planner.hpp"
#include "runtime/runner.hpp"

namespace ck::einsum {

/// What a block of the output starts from. With `none` that is what it holds already.
enum class FirstTouch { none, zero, bias };

struct Primitives {
  FirstTouch first_touch = FirstTouch::zero;
  /// A CK_MAIN choice. A contraction is a GEMM with one prim k loop, and a batch-reduce GEMM with more.
  int main = CK_MAIN_CONTRACT;
  /// A CK_FUNCTION choice.
  int last_touch = CK_FUNCTION_NONE;
};

/// The caller's memory. An argument that the primitives do not use is empty.
struct Tensors {
  std::span<const std::byte> in0;
  std::span<const std::byte> in1;
  std::span<std::byte> out;
  std::span<const std::byte> bias;
};

/// Runs a list of loops as it is given, with no graph and no pass.
class TensorOperation {
 public:
  /// All tensors are of `dtype`. Fails unless the loops are in the order shared, seq, prim, and only k
  /// loops return to an element of the output.
  TensorOperation(const loops::Dimensions& dimensions, DType dtype, Primitives primitives,
                  BackendSet backends, const Workers& workers);

  /// Fails if a tensor is too small for the loops or misaligned, or if the output overlaps another.
  void run(const Tensors& tensors);

 private:
  FirstTouch first_touch_;
  OpSpec spec_;
  Planner planner_;
  Runner runner_;
  std::shared_ptr<Program> program_;
};

}  // namespace ck::einsum
