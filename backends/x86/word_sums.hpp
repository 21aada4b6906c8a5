// The integer dot product of VNNI, which goes straight to 32 bits, as the `Dot` of a RunTile.
#pragma once

#include "simd/products/quantized/run_tile.hpp"
#include "vnni_isa.hpp"

namespace ck::x86 {

using namespace simd;

template <ck_dtype Dtype, bool FewRows>
struct WordSums : PlainDot<Dtype> {
  static Words multiply_add(Words sum, Words codes, Words inputs) { return dot_bytes(sum, codes, inputs); }
  static Words begin(const auto& dot, Words codes, Words inputs) { return dot_bytes(dot(), codes, inputs); }
};

}  // namespace ck::x86
