// Rounds floats to the blocks whose scales are searched for.
#pragma once

#include "ir/dtype.hpp"

namespace ck {

inline constexpr ck_dtype_set searched_dtypes =
    bit(DType::q5_0) | bit(DType::q5_1) | bit(DType::q4_k) | bit(DType::q5_k) | bit(DType::q6_k);

/// Makes whole blocks of one of the `searched_dtypes`. A block's bits depend on its own values alone.
/// `importance` is null, or has for each value a factor of its squared error, from 1e-6 to 1e6.
/// Fails on a value that is not finite, or too large for the block's fp16 factors.
void quantize_by_search(DType dtype, const float* values, const float* importance, std::byte* blocks,
                        int64_t elements);

}  // namespace ck
