/*
 * The built-in ops that only training needs. The conventions and licences of <ckernel/ops.h> hold.
 *
 * d_x is the gradient of the loss by x, and is always fp32. `+=` marks an argument that is updated
 * in place: a weight's gradient, which is a sum over nodes and over steps, and the optimiser's state.
 * One more licence: a product with one bf16 factor may round the other to bf16, to nearest even.
 */
#ifndef CKERNEL_TRAINING_OPS_H
#define CKERNEL_TRAINING_OPS_H

#include <ckernel/ops.h>

/* "cast": out[t,e] = input[t,e] * scale, as fp32 or bf16. The scale is rounded to fp32. Loops: t. */
enum { CK_CAST_INPUT, CK_CAST_OUT };
enum { CK_CAST_SCALE };

/*
 * "dropout": out[t,e] = input[t,e] * kept(draw(draw(keys[t], salt), e)) + residual?[t,e]. Loops: t.
 * Since ABI 1.1. Every kernel gives the same mask, as these work on unsigned integers of 32 bits:
 *   draw(key, count): x = key + (count + 1) * 0x9E3779B9; x = (x ^ x >> 16) * 0x85EBCA6B;
 *                     x = (x ^ x >> 13) * 0xC2B2AE35; the result is x ^ x >> 16
 *   kept(bits): 0 if bits >> 8 is less than rate * 2^24, and else 1 / (1 - rate)
 */
enum { CK_DROPOUT_INPUT, CK_DROPOUT_KEYS, CK_DROPOUT_OUT, CK_DROPOUT_RESIDUAL };
enum { CK_DROPOUT_RATE, CK_DROPOUT_SALT };

/*
 * "packed_attention": "attention" without caches, and with its attributes. The rows hold several
 * sequences: one starts at row 0, and one at each row whose position is 0. A row attends to the last
 * `window` rows of its sequence up to and including itself. Loops: t, query heads.
 */
enum { CK_PACKED_Q, CK_PACKED_K, CK_PACKED_V, CK_PACKED_POSITIONS, CK_PACKED_OUT };
/*
 * Since ABI 1.1: it takes sinks?[h] too. A `rate` above 0 needs keys[t], and is dropout after the softmax:
 * the weight that head h of row t gives row s is multiplied by
 * kept(draw(draw(draw(keys[t], salt), h), t - s)).
 */
enum { CK_PACKED_SINKS = CK_PACKED_OUT + 1, CK_PACKED_KEYS };
enum { CK_PACKED_RATE = CK_ATTENTION_WINDOW + 1, CK_PACKED_SALT };

/*
 * "packed_attention_backward": the gradients of that op, from its inputs and d_out. A NaN may reach
 * any row of its sequence. Loops: t.
 */
enum {
  CK_PACKED_BACKWARD_Q,
  CK_PACKED_BACKWARD_K,
  CK_PACKED_BACKWARD_V,
  CK_PACKED_BACKWARD_POSITIONS,
  CK_PACKED_BACKWARD_D_OUT,
  CK_PACKED_BACKWARD_D_Q,
  CK_PACKED_BACKWARD_D_K,
  CK_PACKED_BACKWARD_D_V
};
/* Since ABI 1.1. d_sinks?[t,h] is each row's term of the sinks' gradient. */
enum {
  CK_PACKED_BACKWARD_SINKS = CK_PACKED_BACKWARD_D_V + 1,
  CK_PACKED_BACKWARD_KEYS,
  CK_PACKED_BACKWARD_D_SINKS
};

/*
 * "linear_cross_entropy": the output head and its loss. With logits[t,n] = the sum over k of
 * input[t,k] * weight[n,k], loss[t] = -shares[t] * log(softmax(logits[t])[labels[t]]).
 * d_input?[t,k] = and d_weight?[n,k] += the gradients of the sum of the losses. The host has checked
 * the labels. A row whose share is 0 counts for nothing, whatever it holds. Scratch must not grow
 * as t times n. Loops: t.
 */
enum {
  CK_LOSS_INPUT,
  CK_LOSS_WEIGHT,
  CK_LOSS_LABELS,
  CK_LOSS_SHARES,
  CK_LOSS_LOSS,
  CK_LOSS_D_INPUT,
  CK_LOSS_D_WEIGHT
};
/* Since ABI 1.1: unless `cap` is 0, each logit x is first replaced by cap * tanh(x / cap). */
enum { CK_LOSS_CAP };

/*
 * "linear_input_backward": d_input[t,k] = the sum over n of d_out[t,n] * weight[n,k], plus
 * residual?[t,k]. Loops: t, k.
 */
enum {
  CK_INPUT_BACKWARD_D_OUT,
  CK_INPUT_BACKWARD_WEIGHT,
  CK_INPUT_BACKWARD_D_INPUT,
  CK_INPUT_BACKWARD_RESIDUAL
};

/* "linear_weight_backward": d_weight[n,k] += the sum over t of d_out[t,n] * input[t,k]. Loops: n, k. */
enum { CK_WEIGHT_BACKWARD_D_OUT, CK_WEIGHT_BACKWARD_INPUT, CK_WEIGHT_BACKWARD_D_WEIGHT };

/* "bias_backward": d_bias[n] += the sum over t of d_out[t,n]. Loops: n. */
enum { CK_BIAS_BACKWARD_D_OUT, CK_BIAS_BACKWARD_D_BIAS };

/*
 * "embedding_backward": d_table[ids[t],e] += d_out[t,e], unless ids[t] is `padding_id`. The host has
 * checked the ids. Loops: e.
 */
enum { CK_EMBEDDING_BACKWARD_D_OUT, CK_EMBEDDING_BACKWARD_IDS, CK_EMBEDDING_BACKWARD_D_TABLE };
enum { CK_EMBEDDING_BACKWARD_PADDING_ID };

/*
 * "activation_backward": d_input = d_out * factor? * function'(input), and d_factor? = d_out *
 * function(input). ReLU's slope at 0 is 0. It has the attribute of "activation". Loops: t.
 */
enum {
  CK_ACTIVATION_BACKWARD_D_OUT,
  CK_ACTIVATION_BACKWARD_INPUT,
  CK_ACTIVATION_BACKWARD_D_INPUT,
  CK_ACTIVATION_BACKWARD_FACTOR,
  CK_ACTIVATION_BACKWARD_D_FACTOR
};

/*
 * "rmsnorm_backward" and "layernorm_backward": d_input[t,e] = the norm's gradient + residual?[t,e].
 * d_gamma? += and, for layernorm alone, d_beta? += theirs. They have the norm's attribute. Loops: t.
 */
enum {
  CK_NORM_BACKWARD_D_OUT,
  CK_NORM_BACKWARD_INPUT,
  CK_NORM_BACKWARD_GAMMA,
  CK_NORM_BACKWARD_D_INPUT,
  CK_NORM_BACKWARD_RESIDUAL,
  CK_NORM_BACKWARD_D_GAMMA,
  CK_NORM_BACKWARD_D_BETA
};

/*
 * "rms_backward": "rmsnorm_backward" with the attributes of "rms". Its gamma?[e] has a gain for each column,
 * as in "stream_norm", or is ones. Since ABI 1.1.
 */

/*
 * "columns_backward": d_input[t,e] = residual?[t,e], or 0, with d_out[t,n] added from column `first` on.
 * It has the attribute of "columns". Loops: t. Since ABI 1.1.
 */
enum { CK_COLUMNS_BACKWARD_D_OUT, CK_COLUMNS_BACKWARD_D_INPUT, CK_COLUMNS_BACKWARD_RESIDUAL };

/*
 * "dot_groups" has the arguments of "mul". out[t,g] = the sum of a[t,e] * b[t,e] over each of g equal runs
 * of the columns. Loops: t. Since ABI 1.1.
 */

/* "sum_of_squares": out[r] = the sum over c of input[r,c]^2. Loops: r. */
enum { CK_SQUARES_INPUT, CK_SQUARES_OUT };

/*
 * "adamw": one update of weight[r,c], and of its moments `mean` and `variance`. The three inputs
 * of one element each are the learning rate, a factor, and the count of earlier updates.
 * With g = gradient * factor and n = count + 1:
 *   mean = beta1 * mean + (1 - beta1) * g
 *   variance = beta2 * variance + (1 - beta2) * g^2
 *   weight = weight * (1 - rate * decay)
 *            - rate * mean / (1 - beta1^n) / (sqrt(variance / (1 - beta2^n)) + eps)
 * rounded?[r,c] is set to the new weight, as bf16. Loops: r.
 */
enum {
  CK_ADAMW_GRADIENT,
  CK_ADAMW_RATE,
  CK_ADAMW_FACTOR,
  CK_ADAMW_COUNT,
  CK_ADAMW_WEIGHT,
  CK_ADAMW_MEAN,
  CK_ADAMW_VARIANCE,
  CK_ADAMW_ROUNDED
};
enum { CK_ADAMW_BETA1, CK_ADAMW_BETA2, CK_ADAMW_EPS, CK_ADAMW_DECAY };

#endif
