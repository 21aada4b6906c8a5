/* Element types, and the conversions that define the 16-bit ones. */
#ifndef CKERNEL_DTYPE_H
#define CKERNEL_DTYPE_H

#include <stdint.h>
#include <string.h>

/* The numbers never change. Later releases add types. */
typedef uint32_t ck_dtype;
enum { CK_FP32 = 0, CK_BF16 = 1, CK_FP16 = 2, CK_INT32 = 3 };
/* For weights, and since ABI 1.1 q8_0 for KV caches too. <ckernel/blocks.h> defines them. */
enum {
  CK_Q8_0 = 4,
  CK_Q4_0 = 5,
  CK_Q4_1 = 6,
  CK_Q5_0 = 7,
  CK_Q5_1 = 8,
  CK_Q4_K = 9,
  CK_Q5_K = 10,
  CK_Q6_K = 11
};
/* Since ABI 1.1, for weights only. <ckernel/levels.h> defines them. */
enum {
  CK_Q2_K = 12,
  CK_Q3_K = 13,
  CK_IQ4_NL = 14,
  CK_IQ4_XS = 15,
  CK_MXFP4 = 16,
  CK_IQ3_S = 17,
  CK_IQ3_XXS = 18,
  CK_IQ2_S = 19,
  CK_IQ2_XS = 20,
  CK_IQ2_XXS = 21,
  CK_IQ1_S = 22,
  CK_IQ1_M = 23,
  CK_FP8 = 24
};

typedef uint64_t ck_dtype_set;
#define CK_DTYPE_BIT(dtype) ((ck_dtype_set)1 << (dtype))
/* CK_Q8_0 to CK_Q6_K, which ck_read_run takes. It does not grow. */
#define CK_QUANTIZED_DTYPES (CK_DTYPE_BIT(CK_Q6_K + 1) - CK_DTYPE_BIT(CK_Q8_0))

/*
 * Narrowing rounds to nearest, ties to even. A NaN stays a NaN, with any payload. A finite value
 * too large for the type becomes infinity. These functions keep subnormals; a kernel may instead
 * read or write a zero for any bf16 or fp32 value below 2^-126, as x86's bf16 instructions do.
 */

static inline float ck_fp32_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t ck_fp32_to_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float ck_bf16_to_fp32(uint16_t value) { return ck_fp32_from_bits((uint32_t)value << 16); }

static inline uint16_t ck_fp32_to_bf16(float value) {
  const uint32_t bits = ck_fp32_to_bits(value);
  if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return (uint16_t)((bits >> 16) | 0x40U);
  return (uint16_t)((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

static inline float ck_fp16_to_fp32(uint16_t value) {
  const uint32_t sign = (uint32_t)(value & 0x8000U) << 16;
  const uint32_t magnitude = value & 0x7FFFU;
  if (magnitude >= 0x7C00U) return ck_fp32_from_bits(sign | 0x7F800000U | (magnitude << 13));
  if (magnitude >= 0x0400U) return ck_fp32_from_bits(sign | ((magnitude << 13) + (112U << 23)));
  return ck_fp32_from_bits(sign | ck_fp32_to_bits((float)magnitude / 16777216.0F));
}

static inline uint16_t ck_fp32_to_fp16(float value) {
  const uint32_t sign = (ck_fp32_to_bits(value) >> 16) & 0x8000U;
  const uint32_t magnitude = ck_fp32_to_bits(value) & 0x7FFFFFFFU;
  if (magnitude > 0x7F800000U) return (uint16_t)(sign | 0x7E00U);
  if (magnitude >= 0x47800000U) return (uint16_t)(sign | 0x7C00U);
  if (magnitude < 0x38800000U) {
    /* Floats next to 0.5 are 2^-24 apart, as fp16's subnormals are, so the addition does the rounding. */
    return (uint16_t)(sign | (ck_fp32_to_bits(ck_fp32_from_bits(magnitude) + 0.5F) - 0x3F000000U));
  }
  return (uint16_t)(sign | ((magnitude - (112U << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13));
}

#endif
