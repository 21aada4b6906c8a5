/*
 * The IR v2 interface of C-Kernel-Engine, as libckernel_compat provides it.
 *
 * A function returns 0, or else -1 after writing the cause to standard error. A graph owns its arrays
 * and its strings, which come from malloc(). Threads may share a graph that none of them changes.
 */
#ifndef CKERNEL_IR_V2_H
#define CKERNEL_IR_V2_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define CK_IR_V2_MAX_DIMS 4
#define CK_IR_V2_MAX_INPUTS 8
#define CK_IR_V2_MAX_OUTPUTS 4
#define CK_IR_V2_MAX_BINDINGS 24

typedef enum {
  CK_IR_V2_NODE_NONE = 0,
  CK_IR_V2_NODE_FUSED = 1 << 0,
  CK_IR_V2_NODE_INFERENCE_ONLY = 1 << 1
} CKIRV2NodeFlags;

/* These numbers are not those of <ckernel/dtype.h>. */
typedef enum {
  CK_DT_FP32,
  CK_DT_BF16,
  CK_DT_FP16,
  CK_DT_INT8,
  CK_DT_INT4,
  CK_DT_Q4_0,
  CK_DT_Q4_1,
  CK_DT_Q4_K,
  CK_DT_Q6_K,
  CK_DT_Q8_0,
  CK_DT_Q8_K,
  CK_DT_Q5_0,
  CK_DT_Q5_1,
  CK_DT_Q5_K,
  CK_DT_COUNT
} CKDataType;

/* An aligned dimension is rounded up to a multiple of 16. CK_DIM_END ends a shape of fewer than four axes. */
typedef enum {
  CK_DIM_TOKENS,
  CK_DIM_EMBED,
  CK_DIM_ALIGNED_EMBED,
  CK_DIM_HEAD_DIM,
  CK_DIM_ALIGNED_HEAD,
  CK_DIM_NUM_HEADS,
  CK_DIM_NUM_KV_HEADS,
  CK_DIM_ALIGNED_CTX,
  CK_DIM_INTERMEDIATE,
  CK_DIM_ALIGNED_INTERMEDIATE,
  CK_DIM_VOCAB,
  CK_DIM_END
} CKDimKind;

typedef enum { CK_SCOPE_LAYER, CK_SCOPE_GLOBAL } CKBufferScope;

typedef enum {
  CK_ROLE_INPUT,
  CK_ROLE_OUTPUT,
  CK_ROLE_ACTIVATION,
  CK_ROLE_WEIGHT,
  CK_ROLE_SCRATCH,
  CK_ROLE_GRAD
} CKBufferRole;

typedef enum {
  CK_MEM_ARENA_WEIGHTS,
  CK_MEM_ARENA_ACTIVATIONS,
  CK_MEM_ARENA_GRADS,
  CK_MEM_ARENA_COUNT
} CKMemArenaKind;

typedef struct {
  int num_layers;
  int hidden_size;
  int intermediate_size;
  int num_heads;
  int num_kv_heads;
  /* Either may be 0 if it is not known. */
  int vocab_size;
  int context_window;
  float rms_norm_eps;
  /* 0 for no RoPE. */
  float rope_theta;
  /* A file has no place for these three. Zeros mean plain RoPE over the whole head. */
  int rotary_dim;
  float rope_scaling_factor;
  char rope_scaling_type[16];
} CKModelConfig;

/* One axis: the dimension's value, times `mult`, over `div`. A factor below 1 counts as 1. */
typedef struct {
  CKDimKind dim;
  int mult;
  int div;
} CKDimToken;

typedef struct {
  char* name;
  CKBufferScope scope;
  CKBufferRole role;
  CKDataType dtype;
  CKDimToken shape[CK_IR_V2_MAX_DIMS];
  int optional;
  /* Either may be NULL. An alias names an earlier buffer. */
  char* alias_of;
  char* condition;
} CKIRV2Buffer;

typedef struct {
  char* arg;
  /* An index into the graph's buffers, or -1 for none. */
  int32_t buffer;
} CKIRV2Binding;

typedef struct {
  char* op;
  char* kernel;
  CKDataType kernel_dtype;
  char* condition;
  uint16_t layer;
  uint8_t flags;
  CKIRV2Binding bindings[CK_IR_V2_MAX_BINDINGS];
  uint8_t n_bindings;
  /* No function reads or fills these four. */
  int32_t inputs[CK_IR_V2_MAX_INPUTS];
  uint8_t n_inputs;
  int32_t outputs[CK_IR_V2_MAX_OUTPUTS];
  uint8_t n_outputs;
} CKIRV2Node;

typedef struct {
  CKModelConfig config;
  int has_pos_emb;
  /* Each of these three is 1, 0, or -1 if it is not known. */
  int tie_word_embeddings;
  int fused_qkv;
  int gated_mlp;
  int num_buffers;
  CKIRV2Buffer* buffers;
  int num_nodes;
  CKIRV2Node* nodes;
} CKIRV2Graph;

typedef struct CKMemSpan {
  int buffer_id;
  CKMemArenaKind arena;
  size_t offset_bytes;
  /* 0 for a buffer that is disabled. */
  size_t size_bytes;
} CKMemSpan;

typedef struct CKMemPlan {
  /* One for each of the graph's buffers, in their order. */
  CKMemSpan* spans;
  int num_spans;
  size_t total_bytes[CK_MEM_ARENA_COUNT];
  size_t alignment_bytes;
} CKMemPlan;

/* Both fill a graph without freeing what it held. After a failure it is all zeros. */
int ck_ir_v2_build_decoder(const CKModelConfig* cfg, CKIRV2Graph* graph);
int ck_ir_v2_build_decoder_backward(const CKIRV2Graph* forward, CKIRV2Graph* backward);

/* Fills a graph without freeing what it held. A failure changes nothing. */
int ck_ir_v2_parse_json(const char* path, CKIRV2Graph* graph);

/* Takes the four flags and "weight_dtypes" from a JSON file. A failure changes nothing. */
int ck_ir_v2_apply_meta(const char* path, CKIRV2Graph* graph);

/* The file appears only once it is whole. */
int ck_ir_v2_serialize_json(const CKIRV2Graph* graph, const char* path);

/*
 * With a plan, writes the graph as lowered to `mode`: "prefill", "decode", "backward", or NULL for
 * "unknown". Either number may be negative for none.
 */
int ck_ir_v2_serialize_json_with_plan(const CKIRV2Graph* graph, const struct CKMemPlan* plan,
                                      const char* mode, int tokens_override, int base_context_window,
                                      const char* path);

/* Leaves the graph all zeros. NULL does nothing. */
void ck_ir_v2_free(CKIRV2Graph* graph);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
