/*
 * All quantised dtypes of ABI 1.1: those of <ckernel/blocks.h>, and these. A row is a whole number of
 * blocks, at any alignment and, but for fp8, laid out as in a GGUF file. d and dmin are fp16.
 *
 *   dtype    weights  bytes  fields
 *   q2_k         256     84  16 scales and 16 minimums of 4 bits, 256 pairs of bits, d, dmin
 *   q3_k         256    110  256 third bits, 256 pairs of bits, 16 scales of 6 bits, d
 *   iq4_nl        32     18  d, 32 nibbles, which are places in a table
 *   iq4_xs       256    136  d, 8 scales of 6 bits, 256 such nibbles
 *   mxfp4         32     17  an exponent (E8M0), 32 nibbles (E2M1)
 *   iq3_s        256    110  d, 64 places in a grid of 9 bits, 256 signs, 8 scales of 4 bits
 *   iq3_xxs      256     98  d, 64 places of 8 bits, 8 words of 28 signs and a scale
 *   iq2_s        256     82  d, 32 places of 10 bits, 256 signs, 16 scales of 4 bits
 *   iq2_xs       256     74  d, 32 places of 9 bits with 7 signs each, 16 scales of 4 bits
 *   iq2_xxs      256     66  d, 8 times: 4 places of 8 bits, and a word of 28 signs and a scale
 *   iq1_s        256     50  d, 32 places of 11 bits, 8 scales of 3 bits, 8 signs of a shift
 *   iq1_m        256     56  32 places of 11 bits, 32 signs of a shift, 16 scales of 3 bits, d
 *   fp8           32     36  an fp32 scale, 32 codes (E4M3). A weight is their product in fp32
 *
 * ck_decode_run gives the values of any of them, and ck_read_levels the integers of all but fp8.
 */
#ifndef CKERNEL_LEVELS_H
#define CKERNEL_LEVELS_H

#include <ckernel/blocks.h>
#include <ckernel/code_tables.h>

/* What ck_read_levels and ck_decode_run take. Later releases leave these sets as they are. */
#define CK_LEVEL_DTYPES (CK_DTYPE_BIT(CK_IQ1_M + 1) - CK_DTYPE_BIT(CK_Q8_0))
#define CK_DECODED_DTYPES (CK_LEVEL_DTYPES | CK_DTYPE_BIT(CK_FP8))

/*
 * weight[i] = d * sub_scales[i / 16] * levels[i] - dmin * sub_minimums[i / 16]
 *
 * The runs of a block share d and dmin. Both products are exact in fp32.
 */
typedef struct ck_level_run {
  int8_t levels[CK_RUN_LENGTH];
  float d;
  float dmin;
  int8_t sub_scales[2];
  uint8_t sub_minimums[2];
} ck_level_run;

/* E4M3 has no infinities, and a NaN of each sign. */
static inline float ck_e4m3_to_fp32(uint8_t code) {
  const int magnitude = code & 0x7F;
  return 256 *
         ck_fp16_to_fp32((uint16_t)((code & 0x80) << 8 | (magnitude == 0x7F ? 0x7E00 : magnitude << 7)));
}

/* Names with "detail" may change. */

static inline float ck_detail_load_factor(const uint8_t* bytes) {
  return ck_fp16_to_fp32(ck_detail_load_fp16(bytes));
}

/* Field `index` of those that fill the bytes from the bottom up. `bits` is 1, 2 or 4. */
static inline int ck_detail_field(const uint8_t* bytes, int bits, int index) {
  return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

static inline void ck_detail_levels_of_codes(ck_dtype dtype, const uint8_t* block, int index,
                                             ck_level_run* run) {
  ck_quant_run coded;
  ck_read_run(dtype, block, index, &coded);
  for (int i = 0; i < CK_RUN_LENGTH; ++i) run->levels[i] = (int8_t)(coded.codes[i] - ck_zero_point(dtype));
  run->d = ck_fp16_to_fp32(coded.d);
  run->dmin = ck_fp16_to_fp32(coded.dmin);
  memcpy(run->sub_scales, coded.sub_scales, sizeof run->sub_scales);
  run->sub_minimums[0] = run->sub_minimums[1] = coded.sub_minimum;
}

/* Here and in q3_k, four runs share 32 bytes, and each has a pair of bits in every one. */
static inline void ck_detail_read_q2_k(const uint8_t* block, int index, ck_level_run* run) {
  const uint8_t* pairs = block + 16 + index / 4 * 32;
  for (int i = 0; i < CK_RUN_LENGTH; ++i) run->levels[i] = (int8_t)(pairs[i] >> (index % 4 * 2) & 3);
  run->d = ck_detail_load_factor(block + 80);
  run->dmin = ck_detail_load_factor(block + 82);
  for (int half = 0; half < 2; ++half) {
    run->sub_scales[half] = (int8_t)(block[2 * index + half] & 15);
    run->sub_minimums[half] = (uint8_t)(block[2 * index + half] >> 4);
  }
}

static inline void ck_detail_read_q3_k(const uint8_t* block, int index, ck_level_run* run) {
  const uint8_t* pairs = block + 32 + index / 4 * 32;
  for (int i = 0; i < CK_RUN_LENGTH; ++i)
    run->levels[i] = (int8_t)((pairs[i] >> (index % 4 * 2) & 3) + 4 * (block[i] >> index & 1) - 4);
  run->d = ck_detail_load_factor(block + 108);
  for (int half = 0; half < 2; ++half) {
    const int part = 2 * index + half;
    const int low = block[96 + part % 8] >> (part / 8 * 4) & 15;
    const int high = block[104 + part % 4] >> (part / 4 * 2) & 3;
    run->sub_scales[half] = (int8_t)(16 * high + low - 32);
  }
}

/* Byte i holds weights i and i + 16. */
static inline void ck_detail_look_up_nibbles(const uint8_t* nibbles, const int8_t* levels,
                                             ck_level_run* run) {
  for (int i = 0; i < 16; ++i) {
    run->levels[i] = levels[nibbles[i] & 15];
    run->levels[i + 16] = levels[nibbles[i] >> 4];
  }
}

static inline void ck_detail_read_iq4_xs(const uint8_t* block, int index, ck_level_run* run) {
  const int scale = 16 * ck_detail_field(block + 2, 2, index) + ck_detail_field(block + 4, 4, index) - 32;
  run->d = ck_detail_load_factor(block);
  run->sub_scales[0] = run->sub_scales[1] = (int8_t)scale;
  ck_detail_look_up_nibbles(block + 8 + 16 * index, ck_detail_iq4_levels, run);
}

/* The levels are twice the values of E2M1, so d is half the block's power of two. */
static inline void ck_detail_read_mxfp4(const uint8_t* block, ck_level_run* run) {
  run->d = ck_fp32_from_bits(block[0] < 2 ? 0x200000U << block[0] : (block[0] - 1U) << 23);
  ck_detail_look_up_nibbles(block + 1, ck_detail_mxfp4_levels, run);
}

/* A run of a dtype with a grid, as it is stored. Only the iq3 types have more than four places. */
typedef struct ck_detail_grid_run {
  uint16_t places[8];
  /* Bit i is set if weight i is negative or, for the iq1 types, shifted down. */
  uint8_t signs[4];
  uint16_t d;
  uint8_t scales[2];
} ck_detail_grid_run;

/* The eighth sign makes the number of negative weights even. */
static inline uint8_t ck_detail_complete_signs(uint32_t bits) {
  const uint32_t seven = bits & 0x7F;
  return (uint8_t)(seven | (0x6996U >> ((seven ^ seven >> 4) & 15) & 1) << 7);
}

static inline void ck_detail_read_signs_and_scale(const uint8_t* bytes, ck_detail_grid_run* run) {
  const uint32_t word = ck_detail_load_fp16(bytes) | (uint32_t)ck_detail_load_fp16(bytes + 2) << 16;
  for (int i = 0; i < 4; ++i) run->signs[i] = ck_detail_complete_signs(word >> (7 * i));
  run->scales[0] = run->scales[1] = (uint8_t)(word >> 28);
}

static inline void ck_detail_read_iq3(ck_dtype dtype, const uint8_t* block, int index,
                                      ck_detail_grid_run* run) {
  for (int i = 0; i < 8; ++i) {
    const int high = dtype == CK_IQ3_S ? block[66 + index] >> i & 1 : 0;
    run->places[i] = (uint16_t)(block[2 + 8 * index + i] | high << 8);
  }
  if (dtype == CK_IQ3_XXS) {
    ck_detail_read_signs_and_scale(block + 66 + 4 * index, run);
  } else {
    memcpy(run->signs, block + 74 + 4 * index, sizeof run->signs);
    run->scales[0] = run->scales[1] = (uint8_t)ck_detail_field(block + 106, 4, index);
  }
}

static inline void ck_detail_read_iq2(ck_dtype dtype, const uint8_t* block, int index,
                                      ck_detail_grid_run* run) {
  if (dtype == CK_IQ2_XXS) {
    for (int i = 0; i < 4; ++i) run->places[i] = block[2 + 8 * index + i];
    ck_detail_read_signs_and_scale(block + 6 + 8 * index, run);
    return;
  }
  for (int i = 0; i < 4; ++i) {
    const int group = 4 * index + i;
    if (dtype == CK_IQ2_S) {
      run->places[i] = (uint16_t)(block[2 + group] | ck_detail_field(block + 66, 2, group) << 8);
      run->signs[i] = block[34 + group];
    } else {
      const uint16_t both = ck_detail_load_fp16(block + 2 + 2 * group);
      run->places[i] = both & 511;
      run->signs[i] = ck_detail_complete_signs(both >> 9);
    }
  }
  const uint8_t scales = block[ck_block_bytes(dtype) - 8 + index];
  run->scales[0] = scales & 15;
  run->scales[1] = scales >> 4;
}

static inline void ck_detail_read_iq1_s(const uint8_t* block, int index, ck_detail_grid_run* run) {
  const int high = ck_detail_load_fp16(block + 34 + 2 * index);
  for (int i = 0; i < 4; ++i) {
    run->places[i] = (uint16_t)(block[2 + 4 * index + i] | (high >> (3 * i) & 7) << 8);
    run->signs[i] = high >> 15 ? 0xFF : 0;
  }
  run->scales[0] = run->scales[1] = high >> 12 & 7;
}

/* The nibbles of d lie above the scales of four pairs of runs. */
static inline void ck_detail_read_iq1_m(const uint8_t* block, int index, ck_detail_grid_run* run) {
  const int scales = ck_detail_load_fp16(block + 48 + index / 2 * 2) >> (index % 2 * 6);
  run->d = 0;
  for (int i = 0; i < 4; ++i) {
    const int high = ck_detail_field(block + 32, 4, 4 * index + i);
    run->places[i] = (uint16_t)(block[4 * index + i] | (high & 7) << 8);
    run->signs[i] = high >> 3 ? 0xFF : 0;
    run->d |= (uint16_t)(block[49 + 2 * i] >> 4 << (4 * i));
  }
  run->scales[0] = scales & 7;
  run->scales[1] = scales >> 3 & 7;
}

static inline void ck_detail_read_grid_run(ck_dtype dtype, const uint8_t* block, int index,
                                           ck_detail_grid_run* run) {
  memset(run, 0, sizeof *run);
  run->d = ck_detail_load_fp16(block);
  if (dtype == CK_IQ3_S || dtype == CK_IQ3_XXS) {
    ck_detail_read_iq3(dtype, block, index, run);
  } else if (dtype == CK_IQ1_S) {
    ck_detail_read_iq1_s(block, index, run);
  } else if (dtype == CK_IQ1_M) {
    ck_detail_read_iq1_m(block, index, run);
  } else {
    ck_detail_read_iq2(dtype, block, index, run);
  }
}

static inline const uint32_t* ck_detail_grid(ck_dtype dtype) {
  if (dtype == CK_IQ3_S) return ck_detail_iq3_s_grid;
  if (dtype == CK_IQ3_XXS) return ck_detail_iq3_xxs_grid;
  if (dtype == CK_IQ2_S) return ck_detail_iq2_s_grid;
  if (dtype == CK_IQ2_XS) return ck_detail_iq2_xs_grid;
  return dtype == CK_IQ2_XXS ? ck_detail_iq2_xxs_grid : ck_detail_iq1_grid;
}

static inline const int8_t* ck_detail_grid_levels(ck_dtype dtype) {
  if (dtype == CK_IQ1_S || dtype == CK_IQ1_M) return ck_detail_iq1_levels;
  if (dtype == CK_IQ3_S) return ck_detail_iq3_s_levels;
  return dtype == CK_IQ3_XXS ? ck_detail_iq3_xxs_levels : ck_detail_iq2_levels;
}

/* What d is multiplied by, so that levels and sub-scales can be whole numbers. */
static inline float ck_detail_grid_unit(ck_dtype dtype) {
  if (dtype == CK_IQ3_S) return 1;
  return dtype == CK_IQ3_XXS ? 0.25F : 0.125F;
}

static inline void ck_detail_look_up_grid(ck_dtype dtype, const uint8_t* block, int index,
                                          ck_level_run* run) {
  const int per_entry = dtype == CK_IQ3_S || dtype == CK_IQ3_XXS ? 4 : 8;
  ck_detail_grid_run stored;
  ck_detail_read_grid_run(dtype, block, index, &stored);
  for (int i = 0; i < CK_RUN_LENGTH; ++i) {
    const uint32_t entry = ck_detail_grid(dtype)[stored.places[i / per_entry]];
    const int nibble = entry >> (i % 4 * 8 + i % per_entry / 4 * 4) & 15;
    run->levels[i] = ck_detail_grid_levels(dtype)[nibble + 8 * ck_detail_field(stored.signs, 1, i)];
  }
  run->d = ck_fp16_to_fp32(stored.d) * ck_detail_grid_unit(dtype);
  for (int half = 0; half < 2; ++half) run->sub_scales[half] = (int8_t)(2 * stored.scales[half] + 1);
}

/* Decodes the 32 weights from 32 * index on. `blocks` may be one row, or several in a row. */
static inline void ck_read_levels(ck_dtype dtype, const void* blocks, int64_t index, ck_level_run* run) {
  const int one_run = ck_block_elements(dtype) == CK_RUN_LENGTH;
  const uint8_t* block = (const uint8_t*)blocks + (one_run ? index : index >> 3) * ck_block_bytes(dtype);
  const int in_block = one_run ? 0 : (int)(index & 7);
  run->dmin = 0;
  run->sub_scales[0] = run->sub_scales[1] = 1;
  run->sub_minimums[0] = run->sub_minimums[1] = 0;
  if (dtype <= CK_Q6_K) {
    ck_detail_levels_of_codes(dtype, block, in_block, run);
  } else if (dtype == CK_Q2_K) {
    ck_detail_read_q2_k(block, in_block, run);
  } else if (dtype == CK_Q3_K) {
    ck_detail_read_q3_k(block, in_block, run);
  } else if (dtype == CK_IQ4_NL) {
    run->d = ck_detail_load_factor(block);
    ck_detail_look_up_nibbles(block + 2, ck_detail_iq4_levels, run);
  } else if (dtype == CK_IQ4_XS) {
    ck_detail_read_iq4_xs(block, in_block, run);
  } else if (dtype == CK_MXFP4) {
    ck_detail_read_mxfp4(block, run);
  } else {
    ck_detail_look_up_grid(dtype, block, in_block, run);
  }
}

/* Writes the values of the 32 weights from 32 * index on. */
static inline void ck_decode_run(ck_dtype dtype, const void* blocks, int64_t index, float* values) {
  if (dtype <= CK_Q6_K) {
    ck_dequantize_run(dtype, blocks, index, values);
  } else if (dtype == CK_FP8) {
    const uint8_t* block = (const uint8_t*)blocks + index * ck_block_bytes(dtype);
    float scale;
    memcpy(&scale, block, sizeof scale);
    for (int i = 0; i < CK_RUN_LENGTH; ++i) values[i] = scale * ck_e4m3_to_fp32(block[sizeof scale + i]);
  } else {
    ck_level_run run;
    ck_read_levels(dtype, blocks, index, &run);
    for (int half = 0; half < 2; ++half) {
      const float scale = run.d * (float)run.sub_scales[half];
      const float minimum = run.dmin * (float)run.sub_minimums[half];
      for (int i = 0; i < 16; ++i) values[16 * half + i] = scale * (float)run.levels[16 * half + i] - minimum;
    }
  }
}

#endif
