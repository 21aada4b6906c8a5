// What the reader and the writer of GGUF files agree on.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ck::gguf {

inline constexpr std::string_view magic = "GGUF";
inline constexpr int64_t max_axes = 4;
/// Of the tensors' data, in a file without `general.alignment`.
inline constexpr int64_t usual_alignment = 32;

// Indexed by the file's number for the type. Those that ckernel has bear the names of its dtypes.
inline constexpr auto tensor_types = std::to_array<std::string_view>(
    {"F32",      "F16",      "Q4_0",    "Q4_1",   "Q4_2",       "Q4_3",       "Q5_0",       "Q5_1",
     "Q8_0",     "Q8_1",     "Q2_K",    "Q3_K",   "Q4_K",       "Q5_K",       "Q6_K",       "Q8_K",
     "IQ2_XXS",  "IQ2_XS",   "IQ3_XXS", "IQ1_S",  "IQ4_NL",     "IQ3_S",      "IQ2_S",      "IQ4_XS",
     "I8",       "I16",      "I32",     "I64",    "F64",        "IQ1_M",      "BF16",       "Q4_0_4_4",
     "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",   "TQ2_0",  "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4",
     "NVFP4",    "Q1_0",     "Q2_0",    "F8_E4M3"});

}  // namespace ck::gguf
