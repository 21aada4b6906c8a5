/*
 * The CK_QUANTIZED_DTYPES. A row is a whole number of blocks, each laid out as in a GGUF file and at
 * any alignment. Numbers are little-endian; d, m and dmin are fp16.
 *
 *   dtype  weights  bytes  fields
 *   q8_0        32     34  d, 32 int8
 *   q4_0        32     18  d, 32 nibbles
 *   q4_1        32     20  d, m, 32 nibbles
 *   q5_0        32     22  d, 32 fifth bits, 32 nibbles
 *   q5_1        32     24  d, m, 32 fifth bits, 32 nibbles
 *   q4_k       256    144  d, dmin, 8 scales and 8 minimums of 6 bits, 256 nibbles
 *   q5_k       256    176  d, dmin, 8 scales and 8 minimums of 6 bits, 256 fifth bits, 256 nibbles
 *   q6_k       256    210  256 nibbles, 256 pairs of top bits, 16 int8 scales, d
 *
 * ck_read_run decodes 32 weights of any of them to one form, so a backend need not know the layouts.
 * Of the functions here, only ck_block_elements and ck_block_bytes take the dtypes of <ckernel/levels.h>.
 */
#ifndef CKERNEL_BLOCKS_H
#define CKERNEL_BLOCKS_H

#include <ckernel/dtype.h>

#define CK_RUN_LENGTH 32

/*
 * weight[i] = d * sub_scales[i / 16] * (codes[i] - ck_zero_point(dtype)) - dmin * sub_minimum
 *
 * The runs of a block share d and dmin. Only q6_k has two different sub-scales, or negative ones.
 * Blocks of 32 have sub-scales of 1. For q4_1 and q5_1, dmin is -m and sub_minimum is 1; for the
 * types with a zero point, both are 0.
 */
typedef struct ck_quant_run {
  uint8_t codes[CK_RUN_LENGTH];
  uint16_t d;
  uint16_t dmin;
  int8_t sub_scales[2];
  uint8_t sub_minimum;
  uint8_t unused;
} ck_quant_run;

/* A dtype that is not quantised has blocks of one element. */
static inline int ck_block_elements(ck_dtype dtype) {
  if (dtype < CK_Q8_0 || dtype > CK_FP8) return 1;
  return dtype <= CK_Q5_1 || dtype == CK_IQ4_NL || dtype == CK_MXFP4 || dtype == CK_FP8 ? 32 : 256;
}

/* 0 for a dtype that this header does not know. */
static inline int ck_block_bytes(ck_dtype dtype) {
  static const uint8_t bytes[] = {4,   2,  2,   4,  34,  18, 20, 22, 24, 144, 176, 210, 84,
                                  110, 18, 136, 17, 110, 98, 82, 74, 66, 50,  56,  36};
  return dtype < sizeof bytes ? bytes[dtype] : 0;
}

/* The bits in a code of a quantised dtype. */
static inline int ck_code_bits(ck_dtype dtype) {
  if (dtype == CK_Q8_0) return 8;
  if (dtype == CK_Q6_K) return 6;
  return dtype == CK_Q5_0 || dtype == CK_Q5_1 || dtype == CK_Q5_K ? 5 : 4;
}

/* The code that stands for zero. It is 0 for the dtypes that have a minimum instead. */
static inline int ck_zero_point(ck_dtype dtype) {
  const int has_minimum = dtype == CK_Q4_1 || dtype == CK_Q5_1 || dtype == CK_Q4_K || dtype == CK_Q5_K;
  return has_minimum ? 0 : 1 << (ck_code_bits(dtype) - 1);
}

/*
 * Names with "detail" are parts of ck_read_run, and may change. They work on eight codes at a time,
 * one in each byte of a word.
 */

#define CK_DETAIL_EACH_BYTE(value) ((uint64_t)(value) * 0x0101010101010101U)

static inline uint16_t ck_detail_load_fp16(const uint8_t* bytes) {
  return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static inline uint64_t ck_detail_load_fields(const uint8_t* bytes, int shift, int mask) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return (word >> shift) & CK_DETAIL_EACH_BYTE(mask);
}

/* Bit i becomes bit 4 of byte i. */
static inline uint64_t ck_detail_spread_fifth_bits(uint8_t bits) {
  return (((CK_DETAIL_EACH_BYTE(bits) & 0x8040201008040201U) + CK_DETAIL_EACH_BYTE(0x7F)) >> 3) &
         CK_DETAIL_EACH_BYTE(0x10);
}

static inline void ck_detail_store_codes(ck_quant_run* run, int first, uint64_t codes) {
  memcpy(run->codes + first, &codes, sizeof codes);
}

/* Byte i of the nibbles holds weights i and i + 16. */
static inline void ck_detail_read_block_of_32(ck_dtype dtype, const uint8_t* block, ck_quant_run* run) {
  const int has_minimum = ck_zero_point(dtype) == 0;
  const uint8_t* nibbles = block + ck_block_bytes(dtype) - 16;
  const uint8_t* fifth_bits = nibbles - (ck_code_bits(dtype) == 5 ? 4 : 0);
  run->d = ck_detail_load_fp16(block);
  run->dmin = (uint16_t)(has_minimum ? ck_detail_load_fp16(block + 2) ^ 0x8000U : 0);
  run->sub_scales[0] = run->sub_scales[1] = 1;
  run->sub_minimum = (uint8_t)has_minimum;
  if (dtype == CK_Q8_0) {
    for (int i = 0; i < CK_RUN_LENGTH; i += 8) {
      ck_detail_store_codes(run, i,
                            ck_detail_load_fields(block + 2 + i, 0, 0xFF) ^ CK_DETAIL_EACH_BYTE(0x80));
    }
    return;
  }
  for (int i = 0; i < CK_RUN_LENGTH; i += 8) {
    const uint64_t high = ck_code_bits(dtype) == 5 ? ck_detail_spread_fifth_bits(fifth_bits[i / 8]) : 0;
    ck_detail_store_codes(run, i, ck_detail_load_fields(nibbles + i % 16, i / 16 * 4, 0xF) | high);
  }
}

/*
 * Two runs share 32 bytes of nibbles, and run r has bit r of each byte of the fifth bits. Of the 12
 * bytes of scales, four hold the first scales and four the first minimums. Their spare top bits
 * complete the last scales and minimums, whose low nibbles are in the other four.
 */
static inline void ck_detail_read_q4_k_or_q5_k(ck_dtype dtype, const uint8_t* block, int index,
                                               ck_quant_run* run) {
  const uint8_t* scales = block + 4 + index % 4;
  const uint8_t* nibbles = block + ck_block_bytes(dtype) - 128 + index / 2 * 32;
  run->d = ck_detail_load_fp16(block);
  run->dmin = ck_detail_load_fp16(block + 2);
  run->sub_scales[0] = (int8_t)(index < 4 ? scales[0] & 63 : (scales[0] >> 6 << 4) | (scales[8] & 15));
  run->sub_scales[1] = run->sub_scales[0];
  run->sub_minimum = (uint8_t)(index < 4 ? scales[4] & 63 : (scales[4] >> 6 << 4) | (scales[8] >> 4));
  for (int i = 0; i < CK_RUN_LENGTH; i += 8) {
    const uint64_t high = dtype == CK_Q5_K ? ck_detail_load_fields(block + 16 + i, index, 1) << 4 : 0;
    ck_detail_store_codes(run, i, ck_detail_load_fields(nibbles + i, index % 2 * 4, 0xF) | high);
  }
}

/* Four runs share 64 bytes of nibbles, the first two in the low ones, and 32 bytes of top bits. */
static inline void ck_detail_read_q6_k(const uint8_t* block, int index, ck_quant_run* run) {
  const uint8_t* nibbles = block + index / 4 * 64 + index % 2 * 32;
  const uint8_t* top_bits = block + 128 + index / 4 * 32;
  run->d = ck_detail_load_fp16(block + 208);
  run->dmin = 0;
  memcpy(run->sub_scales, block + 192 + 2 * index, 2);
  run->sub_minimum = 0;
  for (int i = 0; i < CK_RUN_LENGTH; i += 8) {
    const uint64_t high = ck_detail_load_fields(top_bits + i, index % 4 * 2, 3) << 4;
    ck_detail_store_codes(run, i, ck_detail_load_fields(nibbles + i, index % 4 / 2 * 4, 0xF) | high);
  }
}

/* Decodes the 32 weights from 32 * index on. `blocks` may be one row, or several in a row. */
static inline void ck_read_run(ck_dtype dtype, const void* blocks, int64_t index, ck_quant_run* run) {
  const int64_t block_index = ck_block_elements(dtype) == CK_RUN_LENGTH ? index : index >> 3;
  const uint8_t* block = (const uint8_t*)blocks + block_index * ck_block_bytes(dtype);
  if (dtype == CK_Q6_K) {
    ck_detail_read_q6_k(block, (int)(index & 7), run);
  } else if (dtype == CK_Q4_K || dtype == CK_Q5_K) {
    ck_detail_read_q4_k_or_q5_k(dtype, block, (int)(index & 7), run);
  } else {
    ck_detail_read_block_of_32(dtype, block, run);
  }
}

/* The factor of the codes in half 0 or 1 of a run, and what is taken off each product. Both are exact. */
static inline float ck_run_scale(const ck_quant_run* run, int half) {
  return ck_fp16_to_fp32(run->d) * (float)run->sub_scales[half];
}

static inline float ck_run_minimum(const ck_quant_run* run) {
  return ck_fp16_to_fp32(run->dmin) * (float)run->sub_minimum;
}

/* Writes the values of the 32 weights from 32 * index on. */
static inline void ck_dequantize_run(ck_dtype dtype, const void* blocks, int64_t index, float* values) {
  ck_quant_run run;
  ck_read_run(dtype, blocks, index, &run);
  const int zero_point = ck_zero_point(dtype);
  const float minimum = ck_run_minimum(&run);
  for (int half = 0; half < 2; ++half) {
    const float scale = ck_run_scale(&run, half);
    for (int i = 0; i < 16; ++i) {
      values[16 * half + i] = scale * (float)(run.codes[16 * half + i] - zero_point) - minimum;
    }
  }
}

#endif
