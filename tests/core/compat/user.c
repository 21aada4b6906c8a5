/* A program as it would be written for C-Kernel-Engine. */
#include <ckernel_bf16.h>
#include <ckernel_ir_v2.h>
#include <stdio.h>

/* None of ckernel's own names may clash with those. */
#include <ckernel/backend.h>
#include <ckernel/blocks.h>
#include <ckernel/ckernel.h>
#include <ckernel/emitter.h>
#include <ckernel/tensor_op.h>
#include <ckernel/training_ops.h>

int main(void) {
  const CKModelConfig config = {
      .num_layers = 2, .hidden_size = 32, .intermediate_size = 48, .num_heads = 2, .num_kv_heads = 1};
  CKIRV2Graph graph;
  if (ck_ir_v2_build_decoder(&config, &graph) != 0) return 1;

  const uint16_t one_and_two[] = {0x3F80, 0x4000};
  const uint16_t two_and_three[] = {0x4000, 0x4040};
  float product = 0;
  gemm_bf16_fp32out(one_and_two, two_and_three, NULL, &product, 1, 1, 2);

  printf("%d nodes, product %g\n", graph.num_nodes, product);
  ck_ir_v2_free(&graph);
  return 0;
}
