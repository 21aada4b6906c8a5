// Rounds floats to blocks, with the same bits as llama.cpp's reference quantisers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ck {

/// Of 32 values. A NaN is the largest.
float largest_magnitude(const float* run);

/// `elements` is a multiple of 32. Both fail on a value that is not finite or overflows the fp16 scale.
void quantize_q8_0(const float* values, std::byte* blocks, int64_t elements);
void quantize_q4_0(const float* values, std::byte* blocks, int64_t elements);

}  // namespace ck
