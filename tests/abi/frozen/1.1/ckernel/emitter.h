/*
 * Graph backends. One takes whole lowered graphs instead of single nodes, and writes files for another
 * compiler. It sets `emitter` in its ck_backend, and `ckgraph emit` calls it.
 *
 * The rules of <ckernel/backend.h> for structs hold here too. All that the host hands in lives until
 * `emit` returns, and the host copies what it is handed. An emitter may allocate memory, but it opens
 * no file and lets no exception out. Strings are the user's: they may hold any byte but zero.
 */
#ifndef CKERNEL_EMITTER_H
#define CKERNEL_EMITTER_H

#include <ckernel/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

/* State lasts from step to step, and starts as zeros. */
enum { CK_EMIT_INPUT, CK_EMIT_OUTPUT, CK_EMIT_ACTIVATION, CK_EMIT_WEIGHT, CK_EMIT_STATE };

typedef struct ck_emit_buffer {
  size_t struct_size;
  /* Weights and state of the same name are the same memory in all the graphs of a job. */
  const char* name;
  /* CK_EMIT_INPUT and so on. */
  uint64_t role;
  /* It has no data. */
  const ck_tensor* tensor;
  /*
   * For a weight: where its row-major bytes start in the job's weights_file. That cannot hold a
   * quantised one, so refuse the node that uses it.
   */
  int64_t offset;
} ck_emit_buffer;

typedef struct ck_emit_arg {
  size_t struct_size;
  const char* name;
  /* An index into the graph's buffers. */
  size_t buffer;
  /* The buffer's elements as the node sees them, which may be in another shape. It has no data. */
  const ck_tensor* tensor;
} ck_emit_arg;

enum {
  /* The attribute has its default, so an emitter that does not know it may pass over it. */
  CK_EMIT_ATTR_DEFAULT = 1 << 0
};

typedef struct ck_emit_attr {
  size_t struct_size;
  const char* name;
  const ck_attr* value;
  uint64_t flags;
} ck_emit_attr;

/* It fits its op's spec. Ops grow: refuse a node with an argument or a value that you do not know. */
typedef struct ck_emit_node {
  size_t struct_size;
  const char* name;
  const char* op;
  /* Those that are present. */
  const ck_emit_arg* const* args;
  size_t arg_count;
  /* All of them. */
  const ck_emit_attr* const* attrs;
  size_t attr_count;
} ck_emit_node;

/* One step, with all shapes known. The host fuses nothing, but a graph file may hold fused ops. */
typedef struct ck_emit_graph {
  size_t struct_size;
  /* "prefill" or "decode" for a model with a context, and otherwise "main". */
  const char* name;
  const ck_emit_buffer* const* buffers;
  size_t buffer_count;
  /* In the order in which they run. */
  const ck_emit_node* const* nodes;
  size_t node_count;
} ck_emit_graph;

typedef struct ck_emit_job {
  size_t struct_size;
  /* One of the emitter's formats. */
  const char* format;
  /* The value of each of the emitter's settings, or NULL where the user gave none. */
  const char* const* settings;
  const ck_emit_graph* const* graphs;
  size_t graph_count;
  /* The name of the safetensors file that the host writes beside the emitter's. NULL if no graph has weights.
   */
  const char* weights_file;
  /* The first argument of the two functions below. */
  void* host;
  /*
   * Hands over one whole file. Its name is made of letters, digits, '_', '-' and '.', and does not
   * start with a dot. Nothing reaches the output folder unless the whole job succeeds.
   */
  void (*write)(void* host, const char* name, const void* data, size_t size);
  /* Fails the job, and tells the user why. */
  void (*refuse)(void* host, const char* message);
} ck_emit_job;

typedef struct ck_emitter {
  size_t struct_size;
  /* The words that --format takes. */
  const char* const* formats;
  size_t format_count;
  /* The names that --set takes. */
  const char* const* settings;
  size_t setting_count;
  void (*emit)(const ck_emit_job* job);
} ck_emitter;

#ifdef __cplusplus
}
#endif

#endif
