/*
 * "tensor_op": any contraction, permutation or elementwise operation, on tensors of any rank.
 *
 *   out = last_touch(bias? + main(in0, in1?))
 *
 * Each argument has a list attribute that gives an id, a whole number, to each of its axes. Axes
 * with the same id have the same extent and the same index, as in Einstein's notation:
 * - An id that `out` lacks is summed over. Only CK_MAIN_CONTRACT allows that, and never for the bias.
 * - An argument that lacks one of out's ids is broadcast along it.
 * - An id that an input or the bias repeats takes its diagonal. `out` repeats none.
 * The first touch is the bias, or else zero. <ckernel/ops.h> has the rules on precision; no licence applies.
 *
 * Loops: one, over the iterations of the nest's shared loops, the last of which varies fastest.
 */
#ifndef CKERNEL_TENSOR_OP_H
#define CKERNEL_TENSOR_OP_H

enum { CK_TENSOR_OP_IN0, CK_TENSOR_OP_IN1, CK_TENSOR_OP_OUT, CK_TENSOR_OP_BIAS };
enum {
  /* A CK_FUNCTION choice. */
  CK_TENSOR_OP_LAST_TOUCH,
  /* A CK_MAIN choice. */
  CK_TENSOR_OP_MAIN,
  CK_TENSOR_OP_IN0_AXES,
  CK_TENSOR_OP_IN1_AXES,
  CK_TENSOR_OP_OUT_AXES,
  CK_TENSOR_OP_BIAS_AXES,
  /* See below. The planner sets it, and a graph cannot. */
  CK_TENSOR_OP_NEST
};

enum {
  /* The sum of in0 * in1, or without in1 of in0: a GEMM, a batch-reduce GEMM or a reduction. */
  CK_MAIN_CONTRACT,
  /* in0, and so a transposition too. It takes no in1, and the rest need one. */
  CK_MAIN_COPY,
  CK_MAIN_ADD,
  CK_MAIN_SUB,
  CK_MAIN_MUL,
  CK_MAIN_DIV,
  /* Both give NaN where either input is one. */
  CK_MAIN_MIN,
  CK_MAIN_MAX
};

/*
 * The nest is the operation as a list of 1 to CK_NEST_MAX_LOOPS loops, outermost first, each
 * CK_LOOP_FIELDS whole numbers. A kernel takes its addresses from the nest alone: when a library user
 * gives the loops, the tensors are flat and have no ids, and the bias may be `out` itself, with its strides.
 * The host has checked that all addresses are in bounds, and that only k loops return to an element of `out`.
 */
#define CK_NEST_MAX_LOOPS 96
enum {
  CK_LOOP_TYPE,
  CK_LOOP_EXEC,
  CK_LOOP_SIZE,
  /*
   * Remainders. Unless CK_LOOP_OUTER is -1, this is a prim loop of only CK_LOOP_LAST_SIZE iterations
   * during the last iteration of the loop with that number, which has its type and is not prim.
   */
  CK_LOOP_OUTER,
  CK_LOOP_LAST_SIZE,
  /* One for each argument, in elements. 0 where the argument lacks the loop. */
  CK_LOOP_STRIDES,
  CK_LOOP_FIELDS = CK_LOOP_STRIDES + 4
};

/* m does not move in in1, n not in in0, and k not in out or the bias. c may move in all. */
enum { CK_DIM_C, CK_DIM_M, CK_DIM_N, CK_DIM_K };

/*
 * Loops come in this order, and no k loop is shared. The prim loops span a block that is meant to be
 * worked on at once. The k loops are the same for any number of threads, but the others are not, so
 * the order of a sum may depend on the k loops alone.
 */
enum { CK_EXEC_SHARED, CK_EXEC_SEQ, CK_EXEC_PRIM };

#endif
