/*
 * The built-in ops that carry state from one token to the next, and then their forms for training. They
 * follow the conventions of <ckernel/ops.h>. Since ABI 1.1.
 *
 * Each has fp32 state with a slot for each sequence along its first axis, and the int32 arguments
 * positions[t] and sequences?[t]. Rows are taken in order. Row t works on slot sequences[t], which the
 * host has checked, or on slot 0 without that argument. If positions[t] is 0, the slot is first set to
 * zeros, whatever it held, NaN too. Any other position goes on from what the slot holds.
 * - In any layout, slot i is the i-th of the state's equal pieces, and the host may copy it.
 * - Kernels may be slower unless a sequence's rows are adjacent.
 * - The rows are no loop. A call takes all of them, for its range of the output's columns, and updates
 *   the state of those columns.
 * - With CK_KERNEL_BATCH_INVARIANT, the bits do not depend on where a text is cut into steps.
 */
#ifndef CKERNEL_RECURRENT_OPS_H
#define CKERNEL_RECURRENT_OPS_H

/* All of these ops begin with these arguments. */
enum {
  CK_RECURRENT_INPUT,
  CK_RECURRENT_POSITIONS,
  CK_RECURRENT_OUT,
  CK_RECURRENT_STATE,
  CK_RECURRENT_SEQUENCES
};

/*
 * "causal_conv": with x[t,c] = input[t,c] * before?[t,c], and K taps,
 *   out[t,c] = activation(sum over k of weight[c,k] * x[t - (K - 1 - k) * dilation, c] + bias?[c])
 *              * after?[t,c].
 * state[slots,p,c] holds a sequence's last p rows of x, the oldest first; p is at least
 * (K - 1) * dilation. Loops: c.
 */
enum { CK_CONV_WEIGHT = CK_RECURRENT_SEQUENCES + 1, CK_CONV_BIAS, CK_CONV_BEFORE, CK_CONV_AFTER };
enum { CK_CONV_ACTIVATION, CK_CONV_DILATION };

/*
 * The two scans keep a matrix S[d,e] for each head, in state[slots,h,d,e], and write out[t,w], which is
 * h heads of e columns. Each head has a step size and a decay for each row:
 *   step = softplus(dt[t,h] + dt_bias[h]), decay = exp(rate[h] * step).
 * A rate is not positive: checkpoints store A_log, and the rate is -exp(A_log). Loops: w.
 */
enum { CK_SCAN_DT = CK_RECURRENT_SEQUENCES + 1, CK_SCAN_DT_BIAS, CK_SCAN_RATE };

/*
 * "gated_delta": a row of input is g query heads of d columns, g key heads of d, and h value heads of e.
 * Value head i takes query and key head i / (h / g) if `key_order` is "grouped", or i % g if it is
 * "tiled". Queries and keys are first divided by sqrt(the sum of their squares + eps). Then
 *   S = decay * S,
 *   S = S + k (sigmoid(beta[t,h]) * (v - S^T k))^T,
 *   out = S^T q / sqrt(d).
 */
enum { CK_DELTA_BETA = CK_SCAN_RATE + 1 };
enum { CK_DELTA_KEY_ORDER, CK_DELTA_EPS };
enum { CK_KEYS_GROUPED, CK_KEYS_TILED };

/*
 * "mamba2_scan": a row of input is h heads x of e columns, g groups B of d, and g groups C of d. Head i
 * takes group i / (h / g). The step is first raised to `min_step`, and then lowered to `max_step` unless
 * that is 0. Then
 *   S = decay * S + B (step * x)^T,
 *   out = S^T C + skip[h] * x.
 */
enum { CK_MAMBA2_SKIP = CK_SCAN_RATE + 1 };
enum { CK_MAMBA2_MIN_STEP, CK_MAMBA2_MAX_STEP };

/*
 * The forms for training follow <ckernel/training_ops.h>, and have neither `state` nor `sequences`. The rows
 * hold several sequences: one starts at row 0, and one at each row whose position is 0.
 *
 * A backward op has the arguments and attributes of its forward op, with d_out in the place of out, and then
 * the gradients. In all but "packed_conv", a NaN may reach any row of its sequence.
 */
enum { CK_RECURRENT_D_OUT = CK_RECURRENT_OUT };

/* "packed_conv": "causal_conv", with its attributes. Loops: t, c. */
enum {
  CK_PACKED_CONV_WEIGHT = CK_RECURRENT_OUT + 1,
  CK_PACKED_CONV_BIAS,
  CK_PACKED_CONV_BEFORE,
  CK_PACKED_CONV_AFTER
};

/*
 * "packed_conv_backward": d_input[t,c] =, d_before?[t,c] =, d_after?[t,c] =, d_weight?[c,k] += and
 * d_bias?[c] += the gradients. An absent `before` or `after` counts as ones. Loops: c.
 */
enum {
  CK_CONV_BACKWARD_D_INPUT = CK_PACKED_CONV_AFTER + 1,
  CK_CONV_BACKWARD_D_BEFORE,
  CK_CONV_BACKWARD_D_AFTER,
  CK_CONV_BACKWARD_D_WEIGHT,
  CK_CONV_BACKWARD_D_BIAS
};

/*
 * "packed_gated_delta" and "packed_mamba2_scan": those scans. After their own two attributes come `depth`,
 * which is d, and `rate_form`. If that is "log", the argument `rate` holds A_log. Loops: t.
 */
enum {
  CK_PACKED_SCAN_DT = CK_RECURRENT_OUT + 1,
  CK_PACKED_SCAN_DT_BIAS,
  CK_PACKED_SCAN_RATE,
  /* beta, or skip */
  CK_PACKED_SCAN_OWN
};
enum { CK_PACKED_SCAN_DEPTH = 2, CK_PACKED_SCAN_RATE_FORM };
enum { CK_RATE_PLAIN, CK_RATE_LOG };

/*
 * "packed_gated_delta_backward" and "packed_mamba2_scan_backward": d_input[t,c], d_dt[t,h], d_rate[t,h], and
 * d_beta[t,h] or d_skip[t,h]. The gradients of dt_bias, of the argument `rate` and of skip are the sums of
 * d_dt, d_rate and d_skip over t. A step that a limit has changed gives dt no gradient. Loops: t.
 */
enum {
  CK_SCAN_BACKWARD_D_INPUT = CK_PACKED_SCAN_OWN + 1,
  CK_SCAN_BACKWARD_D_DT,
  CK_SCAN_BACKWARD_D_RATE,
  CK_SCAN_BACKWARD_D_OWN
};

#endif
