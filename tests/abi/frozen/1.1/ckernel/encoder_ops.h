/*
 * The ops of encoders, whose texts lie side by side in the rows of a step. <ckernel/ops.h> has the notation
 * and the precision. Since ABI 1.1.
 */
#ifndef CKERNEL_ENCODER_OPS_H
#define CKERNEL_ENCODER_OPS_H

/*
 * "encoder_attention": attention within texts, with no cache. It has the first five arguments and the three
 * attributes of "attention". A text starts at row 0 and at each row whose position is 0; no other value of a
 * position matters. Row t attends to each row s of its text, unless `causal` is 1 and s > t, or `window` is
 * not 0 and |s - t| >= window. For CK_KERNEL_BATCH_INVARIANT, a row's bits may depend on all of its text.
 * Loops: t, query heads.
 */
enum { CK_ENCODER_ATTENTION_CAUSAL = 3 };

/*
 * "pool": row s of out is before?[s,b], and then one vector made of the rows of input[t,e] from spans[s,0] up
 * to spans[s,1]. The host has not checked the spans: both ends are first brought into the range from 0 to t.
 * An empty span gives zeros. CK_POOL_MEAN_SQRT_LEN is the sum over the root of the number of rows.
 * CK_POOL_WEIGHTED_MEAN needs positions?[t], and gives row t the weight max(positions[t], 0) + 1. Loops: s.
 */
enum { CK_POOL_INPUT, CK_POOL_SPANS, CK_POOL_OUT, CK_POOL_POSITIONS, CK_POOL_BEFORE };
enum { CK_POOL_MODE };
enum { CK_POOL_FIRST, CK_POOL_LAST, CK_POOL_MEAN, CK_POOL_MAX, CK_POOL_MEAN_SQRT_LEN, CK_POOL_WEIGHTED_MEAN };

/*
 * "l2_normalize": out = x / max(sqrt(sum of x^2), eps), for each row x of input[t,e].
 * "gain_layernorm": "layernorm" without beta.
 * Both have the first arguments and the attribute of "layernorm". Loops: t.
 */

#endif
