/*
 * The built-in ops, as kernels see them: the order of their arguments, attributes and loops.
 * In the formulas `?` marks an optional argument. Loops are named by the axes that they run over.
 * Each op grows at its own end. One that has "the arguments" or "the attributes" of another does not gain
 * what that one gains later, unless a constant of its own says where.
 *
 * Precision. Kernels compute in fp32 or wider, add in any order, and round once, to nearest even,
 * to the dtype of an output or a cache. <ckernel/dtype.h> covers subnormals. A NaN in an op's first
 * argument reaches the outputs that depend on it, and no others. Three licences allow less:
 * - A product with bf16 weights may first round its input to bf16, to nearest even.
 * - A product with quantised weights may first round each run of 32 inputs to int8, to nearest even,
 *   with its own scale: the run's largest magnitude over 127. Or it may round its input and the
 *   dequantised weights to bf16, to nearest even.
 * - Attention on fp16 caches may round the factors of its two products to bf16, to nearest even.
 *   In a layout of its own it may keep the keys and values as bf16.
 */
#ifndef CKERNEL_OPS_H
#define CKERNEL_OPS_H

/* The choices of an activation attribute. GELU is the exact one, with erf. */
enum { CK_FUNCTION_NONE, CK_FUNCTION_SILU, CK_FUNCTION_GELU, CK_FUNCTION_GELU_TANH, CK_FUNCTION_RELU };
/* Since ABI 1.1. */
enum { CK_FUNCTION_SIGMOID = CK_FUNCTION_RELU + 1 };

/* "embedding": out[t,e] = table[ids[t],e]. The host has checked the ids. Loops: t. */
enum { CK_EMBEDDING_TABLE, CK_EMBEDDING_IDS, CK_EMBEDDING_OUT };

/* "last_rows": out[r,e] holds the last rows of input[t,e]. Loops: r. */
enum { CK_LAST_ROWS_INPUT, CK_LAST_ROWS_OUT };

/* "columns": out[t,n] = input[t, first + n]. Loops: t. Since ABI 1.1. */
enum { CK_COLUMNS_INPUT, CK_COLUMNS_OUT };
enum { CK_COLUMNS_FIRST };

/* "add" and "mul": out[t,e] = a[t,e] + b[t,e], and the product. Loops: t. */
enum { CK_BINARY_A, CK_BINARY_B, CK_BINARY_OUT };

/* "add_vector": out[t,e] = input[t,e] + factor * vector[e]. Loops: t. Since ABI 1.1. */
enum { CK_ADD_VECTOR_INPUT, CK_ADD_VECTOR_VECTOR, CK_ADD_VECTOR_OUT };
enum { CK_ADD_VECTOR_FACTOR };

/*
 * "mul_groups" has the same arguments. b[t,g] holds a factor for each of g equal runs of the columns
 * of a[t,e]. Loops: t. Since ABI 1.1.
 */

/*
 * "scale": y = input[t,e] * factor * gain?[0]. out is y for a cap of 0, and else cap * tanh(y / cap).
 * Loops: t. Since ABI 1.1.
 */
enum { CK_SCALE_INPUT, CK_SCALE_OUT, CK_SCALE_GAIN };
enum { CK_SCALE_FACTOR, CK_SCALE_CAP };

/*
 * "position_scale": out[t,e] = input[t,e] * (1 + beta * ln(1 + floor(positions[t] / period))).
 * Loops: t. Since ABI 1.1.
 */
enum { CK_POSITION_SCALE_INPUT, CK_POSITION_SCALE_POSITIONS, CK_POSITION_SCALE_OUT };
enum { CK_POSITION_SCALE_BETA, CK_POSITION_SCALE_PERIOD };

/* "activation": out[t,e] = function(input[t,e]) * factor?[t,e]. Loops: t. */
enum { CK_ACTIVATION_INPUT, CK_ACTIVATION_OUT, CK_ACTIVATION_FACTOR };
enum { CK_ACTIVATION_FUNCTION };

/*
 * "rmsnorm": out = gamma * x / sqrt(mean(x^2) + eps), for each run x of as many columns of
 * input[t,e] as gamma has. "layernorm": out = gamma * (x - mean(x)) / sqrt(variance(x) + eps) + beta,
 * for each row x. Loops: t.
 */
enum { CK_NORM_INPUT, CK_NORM_OUT, CK_NORM_GAMMA, CK_NORM_BETA };
enum { CK_NORM_EPS };

/*
 * "rms": "rmsnorm" without gamma. Its runs have `width` columns, or are whole rows for a width of 0.
 * Since ABI 1.1.
 */
enum { CK_RMS_WIDTH = CK_NORM_EPS + 1 };

/*
 * "linear": out[t,n] = activation(sum over k of input[t,k] * weight[n,k] + bias?[n]) + residual?[t,n].
 * Loops: t, n.
 */
enum { CK_LINEAR_INPUT, CK_LINEAR_WEIGHT, CK_LINEAR_OUT, CK_LINEAR_BIAS, CK_LINEAR_RESIDUAL };
enum { CK_LINEAR_ACTIVATION };

/* "gated_linear": out = activation(linear(input, gate)) * linear(input, up). Loops: t, n. */
enum {
  CK_GATED_INPUT,
  CK_GATED_GATE_WEIGHT,
  CK_GATED_UP_WEIGHT,
  CK_GATED_OUT,
  CK_GATED_GATE_BIAS,
  CK_GATED_UP_BIAS
};
enum { CK_GATED_ACTIVATION };

/*
 * "qkv_linear": three linear maps of one input. Loops: t, and the columns of q, k and v,
 * numbered one after the other.
 */
enum {
  CK_QKV_INPUT,
  CK_QKV_WQ,
  CK_QKV_WK,
  CK_QKV_WV,
  CK_QKV_Q,
  CK_QKV_K,
  CK_QKV_V,
  CK_QKV_BQ,
  CK_QKV_BK,
  CK_QKV_BV
};

/*
 * "rope_table": cos[t,i] and sin[t,i] of positions[t] * frequency[i], times magnitude, where
 * frequency[i] = theta^(-i / columns) / divisors[i], and an empty list of divisors means ones.
 * Frequencies and angles are rounded to fp32, as they were when models were trained. Loops: t.
 */
enum { CK_ROPE_TABLE_POSITIONS, CK_ROPE_TABLE_COS, CK_ROPE_TABLE_SIN };
enum { CK_ROPE_TABLE_THETA, CK_ROPE_TABLE_DIVISORS, CK_ROPE_TABLE_MAGNITUDE };
/* Since ABI 1.1: a row with lengths?[t] > long_from takes long_divisors in place of divisors. */
enum { CK_ROPE_TABLE_LENGTHS = CK_ROPE_TABLE_SIN + 1 };
enum { CK_ROPE_TABLE_LONG_FROM = CK_ROPE_TABLE_MAGNITUDE + 1, CK_ROPE_TABLE_LONG_DIVISORS };

/*
 * "rope": input[t,w] is a row of heads of twice the columns of cos and sin. In each head, element i
 * of the first half and element i of the second are rotated by angle i, or back by it if `inverse`
 * is 1. Loops: t.
 */
enum { CK_ROPE_INPUT, CK_ROPE_COS, CK_ROPE_SIN, CK_ROPE_OUT };
enum { CK_ROPE_INVERSE };
/* Since ABI 1.1: unless head_dim is 0, heads have that many columns. The first turn; the rest are copied. */
enum { CK_ROPE_HEAD_DIM = CK_ROPE_INVERSE + 1 };

/*
 * "attention": first row t of k and v is stored in slot positions[t] of the caches, which are
 * [kv heads, slots, head_dim]; the host has checked the positions. Then each head of q[t] attends
 * to the last `window` slots up to and including positions[t], or to all of them for a window of 0.
 * Scores are multiplied by `scale`, or by 1 / sqrt(head_dim) for a scale of 0. Consecutive query
 * heads share a KV head. Loops: t, query heads.
 */
enum {
  CK_ATTENTION_Q,
  CK_ATTENTION_K,
  CK_ATTENTION_V,
  CK_ATTENTION_POSITIONS,
  CK_ATTENTION_OUT,
  CK_ATTENTION_K_CACHE,
  CK_ATTENTION_V_CACHE
};
enum { CK_ATTENTION_HEAD_DIM, CK_ATTENTION_SCALE, CK_ATTENTION_WINDOW };
/* Since ABI 1.1: sinks?[h] is one more score for query head h. It is not scaled, and its value is zero. */
enum { CK_ATTENTION_SINKS = CK_ATTENTION_V_CACHE + 1 };

/*
 * "paged_attention": "attention" for rows of several sequences, with its arguments and attributes and
 * two more before the sinks. In place of the caches it has pools, [pages, kv heads, CK_PAGE_SLOTS, head_dim].
 * Position p of row t's sequence is slot p % CK_PAGE_SLOTS of page
 * page_table[sequences[t], p / CK_PAGE_SLOTS]. The host has checked all three kinds of indices.
 * - Sequences may share a page, in the same column of the table. If a step uses a page in two columns,
 *   the results are unspecified.
 * - Slots that no row attends to may hold anything, NaN too.
 * - In any layout, page i is the i-th of `pages` equal pieces of a pool, and the host may copy it.
 * - Kernels may be slower unless a sequence's rows are adjacent, with positions that rise by one.
 * Loops: t, query heads. Since ABI 1.1.
 */
enum { CK_PAGED_SEQUENCES = CK_ATTENTION_V_CACHE + 1, CK_PAGED_PAGE_TABLE, CK_PAGED_SINKS };
enum { CK_PAGE_SLOTS = 128 };

/*
 * "shared_attention" and "paged_shared_attention": the two ops above without k, v and sinks. They store
 * nothing, and attend to what an earlier node has stored. So a kernel must ask for the layouts of that
 * node's kernel. `positions` and `sequences` may be longer than q: its rows are their last. Only the second
 * op has the last two arguments. Since ABI 1.1.
 */
enum {
  CK_SHARED_Q,
  CK_SHARED_POSITIONS,
  CK_SHARED_OUT,
  CK_SHARED_K_CACHE,
  CK_SHARED_V_CACHE,
  CK_SHARED_SEQUENCES,
  CK_SHARED_PAGE_TABLE
};

/*
 * Since ABI 1.1, caches and pools may be q8_0. Each run of 32 values is stored as llama.cpp quantises it,
 * in fp32: step = largest magnitude / 127, and code = value * (1 / step), with halves rounded away from
 * zero. The scale is the step as fp16. Attention is then over the stored values, with no licence.
 */

#endif
