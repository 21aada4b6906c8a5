/*
 * The built-in ops that carry state from one token to the next. They follow the conventions of
 * <ckernel/ops.h>. Since ABI 1.1.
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

#endif
