/*
 * The ops that read a small part of something large, and choose that part themselves. <ckernel/ops.h> has
 * the notation and the precision. Since ABI 1.1.
 */
#ifndef CKERNEL_SPARSE_OPS_H
#define CKERNEL_SPARSE_OPS_H

#include <ckernel/ops.h>

/*
 * "ngram_embedding": out[t,h,c] = table[offsets[h] + hash mod sizes[h], c]. The hash is the XOR of
 * x[i] * multiplier[i], in unsigned 64-bit arithmetic, for i from 0 to the head's reach. x[0] is ids[t], and
 * x[i] is the id i places before it. The heads form as many equal runs as history[n,g] has columns, and
 * those of run r reach r + 1. `multipliers` has the high and then the low 32 bits of each.
 *
 * A slot of `history` holds x[1], x[2] and so on for a sequence's next row, so ids must be below 2^24. The
 * rows are taken in order, and row t has slot sequences?[t], or else slot 0. Before position 0, and after
 * the id `end_id`, the slot is filled with that id.
 *
 * The table may be larger than memory, so declare CK_KERNEL_READS_ROWS. Loops: t, h.
 */
enum { CK_NGRAM_TABLE, CK_NGRAM_IDS, CK_NGRAM_POSITIONS, CK_NGRAM_OUT, CK_NGRAM_HISTORY, CK_NGRAM_SEQUENCES };
enum { CK_NGRAM_MULTIPLIERS, CK_NGRAM_OFFSETS, CK_NGRAM_SIZES, CK_NGRAM_END_ID };

/*
 * "indexed_attention": "attention" to some of the positions, with a window of 0 and with no licence.
 * Positions form blocks of `block`. A row attends to the `blocks` whole blocks up to its position that have
 * the highest scores, and to the positions after the last whole block. Of equal scores the earlier block's
 * wins. A block's score is the sum, over the heads of index_q[t], of max(0, head . the block's key).
 *
 * Before that, the rows of index_k[t,i] are stored in order, at their positions in index_cache[1, slots, i].
 * But the last slot of a block gets the block's key. That is the mean of the row and the block's other slots,
 * after "rmsnorm" with index_gamma and `eps`. Its first 2 * `angles` columns are then turned as by "rope",
 * with the "rope_table" of the block's first position. Loops: t, query heads.
 */
enum {
  CK_INDEXED_INDEX_Q = CK_ATTENTION_V_CACHE + 1,
  CK_INDEXED_INDEX_K,
  CK_INDEXED_INDEX_GAMMA,
  CK_INDEXED_INDEX_CACHE
};
enum {
  CK_INDEXED_BLOCK = CK_ATTENTION_WINDOW + 1,
  CK_INDEXED_BLOCKS,
  CK_INDEXED_EPS,
  CK_INDEXED_ANGLES,
  CK_INDEXED_THETA,
  CK_INDEXED_DIVISORS,
  CK_INDEXED_MAGNITUDE
};

/* "paged_indexed_attention" is to it what "paged_attention" is to "attention". All three caches are pools. */
enum { CK_PAGED_INDEXED_SEQUENCES = CK_INDEXED_INDEX_CACHE + 1, CK_PAGED_INDEXED_PAGE_TABLE };

#endif
