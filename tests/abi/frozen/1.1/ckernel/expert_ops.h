/* The ops of a mixture of experts, in the terms of <ckernel/ops.h>. Since ABI 1.1. */
#ifndef CKERNEL_EXPERT_OPS_H
#define CKERNEL_EXPERT_OPS_H

#include <ckernel/ops.h>

/*
 * "moe": each row x of input[t,d] goes through top_k of e gated MLPs, which its scores[t,e] choose.
 *
 *   g = gate[i,f,d] * x + gate_bias?[i,f]         u = up[i,f,d] * x + up_bias?[i,f]
 *   With a limit above 0, g is at most the limit, and u is within it on both sides.
 *   h = activation(g) * u, or if alpha is not 0, g * sigmoid(alpha * g) * (u + 1)
 *   out[t,d] = residual?[t,d] + the sum over the chosen i of
 *              scale * expert_scale?[i] * share[i] * (down[i,d,f] * h + down_bias?[i,d])
 *
 * routing             affinity[i]          share[i]
 * softmax_of_chosen   scores[i]            the softmax of the chosen experts' scores
 * softmax             softmax(scores)[i]   affinity[i]
 * sigmoid             sigmoid(scores[i])   affinity[i]
 * normalized_sigmoid  sigmoid(scores[i])   affinity[i] / (the chosen affinities' sum + sum_eps)
 *
 * The experts with the highest scores are chosen, or with choice_bias[e], those with the highest
 * affinity + choice_bias. Ties go to the lower index. A NaN among a row's scores makes that row NaN.
 * The weights of an expert that a row has not chosen do not reach it, whatever they hold.
 * The three stacks may differ in dtype. A kernel takes one of the licences for products, or none, and
 * takes it for each stack whose dtype allows it.
 *
 * Training keeps sums?[t, top_k * 2 * f]: for each chosen expert, by rising index, g and then u, before the
 * limit. The call whose range has a row's first column writes them. Loops: t, d.
 */
enum {
  CK_MOE_INPUT,
  CK_MOE_SCORES,
  CK_MOE_GATE,
  CK_MOE_UP,
  CK_MOE_DOWN,
  CK_MOE_OUT,
  CK_MOE_GATE_BIAS,
  CK_MOE_UP_BIAS,
  CK_MOE_DOWN_BIAS,
  CK_MOE_CHOICE_BIAS,
  CK_MOE_EXPERT_SCALE,
  CK_MOE_RESIDUAL,
  CK_MOE_SUMS
};
enum {
  CK_MOE_ACTIVATION,
  CK_MOE_TOP_K,
  CK_MOE_ROUTING,
  CK_MOE_SUM_EPS,
  CK_MOE_SCALE,
  CK_MOE_LIMIT,
  CK_MOE_ALPHA
};
enum { CK_ROUTING_SOFTMAX_OF_CHOSEN, CK_ROUTING_SOFTMAX, CK_ROUTING_SIGMOID, CK_ROUTING_NORMALIZED_SIGMOID };

/*
 * "moe_backward": the gradients of "moe", with its attributes. Its first arguments are that op's too, with
 * d_out[t,d] in the place of out. g and u are those of sums?, and are otherwise computed again.
 *
 *   d_input?[t,d] =    d_scores?[t,e] =
 *   d_gate? +=    d_up? +=    d_down? +=    d_gate_bias? +=    d_up_bias? +=    d_down_bias? +=
 *   d_expert_scale? +=
 *
 * The choice of experts has no gradient, so choice_bias has none. Nor has a g or a u that is beyond the
 * limit. A row of d_out that is all zeros counts for nothing, whatever the row's other arguments hold. No
 * licence applies. A backend's two kernels must make the same choice where experts are all but tied. Loops:
 * t.
 */
enum {
  CK_MOE_BACKWARD_D_OUT = CK_MOE_OUT,
  CK_MOE_BACKWARD_SUMS = CK_MOE_EXPERT_SCALE + 1,
  CK_MOE_BACKWARD_D_INPUT,
  CK_MOE_BACKWARD_D_SCORES,
  CK_MOE_BACKWARD_D_GATE,
  CK_MOE_BACKWARD_D_UP,
  CK_MOE_BACKWARD_D_DOWN,
  CK_MOE_BACKWARD_D_GATE_BIAS,
  CK_MOE_BACKWARD_D_UP_BIAS,
  CK_MOE_BACKWARD_D_DOWN_BIAS,
  CK_MOE_BACKWARD_D_EXPERT_SCALE
};

#endif
