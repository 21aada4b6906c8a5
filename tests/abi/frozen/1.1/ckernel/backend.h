/*
 * The backend ABI. A backend is a shared library that exports one function, ckernel_backend().
 *
 * Every struct starts with its size and only ever grows at its end, so lists are arrays of pointers.
 * Set struct_size to sizeof the struct; the host reads what an older struct lacks as zero. Before
 * using a member of a host's struct that is newer than ABI 1.0, check that struct's size.
 * No memory changes owner, and all that a backend returns must live as long as the library does.
 *
 * Rules for kernels:
 * - Allocate nothing, start no thread and keep no state between calls.
 * - Touch only the arguments and the declared scratch memory, and not a byte beyond them.
 * - Give the same bits for the same arguments, however the loops are cut into calls.
 */
#ifndef CKERNEL_BACKEND_H
#define CKERNEL_BACKEND_H

#include <stddef.h>
#include <stdint.h>

#include <ckernel/dtype.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host loads any backend of its own major version. */
#define CK_ABI_MAJOR 1
#define CK_ABI_MINOR 1

/* A feature is reported only if the CPU has it and the operating system lets this process use it. */
typedef uint64_t ck_features;
enum {
  CK_CPU_AVX2 = 1 << 0,
  CK_CPU_FMA = 1 << 1,
  CK_CPU_F16C = 1 << 2,
  CK_CPU_AVX512F = 1 << 3,
  CK_CPU_AVX512BW = 1 << 4,
  CK_CPU_AVX512DQ = 1 << 5,
  CK_CPU_AVX512VL = 1 << 6,
  CK_CPU_AVX512_VNNI = 1 << 7,
  CK_CPU_AVX512_BF16 = 1 << 8,
  CK_CPU_AMX_TILE = 1 << 9,
  CK_CPU_AMX_BF16 = 1 << 10,
  CK_CPU_AMX_INT8 = 1 << 11,
  /* This and those below are since ABI 1.1. */
  CK_CPU_AVX_VNNI = 1 << 12,
  /*
   * No instruction, but the host's judgement that AVX-512 BF16 does products faster than FMA here. It never
   * comes without CK_CPU_AVX512_BF16, and any release may change which CPUs have it. Ask for it only in a
   * kernel whose work another can do.
   */
  CK_CPU_FAST_AVX512_BF16 = 1 << 13,
  /* 64-bit Arm: Advanced SIMD, its dot products of bytes, and its matrix products of bytes. */
  CK_CPU_NEON = 1 << 16,
  CK_CPU_DOTPROD = 1 << 17,
  CK_CPU_I8MM = 1 << 18
};

typedef struct ck_host {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  ck_features features;
  /* The data caches of one core. */
  int64_t l1_bytes;
  int64_t l2_bytes;
} ck_host;

enum {
  /* A weight, outside training: the kernel may ask for it in a layout of its own. */
  CK_TENSOR_CONSTANT = 1 << 0,
  /*
   * A table that is not in memory, whatever layout was asked for: `data` is the host's own, and `read_row`
   * gives its rows. Only a kernel with CK_KERNEL_READS_ROWS meets one, and not while planning. Since ABI 1.1.
   */
  CK_TENSOR_UNLOADED = 1 << 1
};

/* Dense and row-major, unless the kernel asked for a layout. */
typedef struct ck_tensor {
  size_t struct_size;
  /* Aligned to its element, or to 64 bytes in a layout. NULL while planning. */
  void* data;
  const int64_t* shape;
  uint32_t rank;
  ck_dtype dtype;
  uint64_t flags;
  /*
   * With CK_TENSOR_UNLOADED: writes a row as fp32, on any thread. If it cannot, the host fails the step.
   * Since ABI 1.1.
   */
  void (*read_row)(const struct ck_tensor* tensor, int64_t row, float* out);
} ck_tensor;

/* The op says which member holds the value. An attribute that the node omits has its default. */
typedef struct ck_attr {
  size_t struct_size;
  /* An integer, or the number of a choice. Decline a choice that you do not know: more may come. */
  int64_t integer;
  double real;
  const double* list;
  size_t list_size;
} ck_attr;

/* One use of an op, with all shapes known. Arguments, attributes and loops are in the op's order. */
typedef struct ck_node {
  size_t struct_size;
  /* NULL for an optional argument that is absent. No output overlaps another argument. */
  const ck_tensor* const* args;
  const ck_attr* const* attrs;
  /* The extent of each loop. */
  const int64_t* loops;
} ck_node;

/*
 * A kernel's own arrangement of a weight or of a state buffer. Kernels that return the same
 * ck_layout share one copy of the data. State starts as zero bytes and is never packed.
 */
typedef struct ck_layout {
  size_t struct_size;
  const char* name;
  /* The size of `tensor` in this layout. */
  size_t (*bytes)(const ck_tensor* tensor);
  /*
   * The host packs a weight in bands of band_rows indices of its first axis; the last band may be
   * shorter. `band` is such a slice, row-major. Band i goes to offset i * bytes(a full band), which
   * holds zeros before the call.
   */
  int64_t band_rows;
  void (*pack)(const ck_tensor* band, void* packed);
  /* Optional. Which format of <ckernel/layouts.h> `tensor` has, so that others can read it. Since ABI 1.1. */
  uint64_t (*format)(const ck_tensor* tensor);
} ck_layout;

#define CK_PARAM_COUNT 8

/* What a kernel needs for one node. The host fills in the defaults, and the kernel changes them. */
typedef struct ck_kernel_plan {
  size_t struct_size;
  /* For each loop: calls begin and end at multiples of the tile, or at the loop's end. Default 1. */
  int64_t* tiles;
  /* For each loop: the most that a call may cover, rounded down to whole tiles. Default: no limit. */
  int64_t* max_blocks;
  /* For each argument: its layout. Default NULL, which is row-major. Only for weights and state. */
  const ck_layout** layouts;
  /* Scratch for one call. */
  size_t workspace_bytes;
  /* Scratch that `stage` writes and `run` only reads. */
  size_t shared_bytes;
  /* The extent of the one loop of `stage`. Default 0, which skips it. */
  int64_t stage_items;
  /* The kernel's own notes, handed back with each call. */
  int64_t params[CK_PARAM_COUNT];
  /* How often `stage` goes through its items. Each round ends before the next begins. Default 1. */
  int64_t stage_rounds;
  /*
   * With CK_KERNEL_SHARES_LAYOUTS, for each argument: the layout of the next kernel of another backend
   * that takes the node. Read it with <ckernel/layouts.h>. Since ABI 1.1.
   */
  const ck_layout* const* offered_layouts;
} ck_kernel_plan;

typedef struct ck_call {
  size_t struct_size;
  const ck_node* node;
  /* Compute the indices from begin[i] up to end[i] of each loop i. Never empty. */
  const int64_t* begin;
  const int64_t* end;
  /* Both are aligned to 64 bytes and start with any content. */
  void* workspace;
  void* shared;
  const int64_t* params;
  /* For `stage`: the round, from 0. */
  int64_t round;
} ck_call;

enum {
  /*
   * The bits of a row of the outputs depend on that row of the inputs and on what its own sequence has
   * stored. They do not depend on the other rows, their number or the row's place among them. Where the
   * kernel declines a number of rows, another of its backend, with its priority and this flag, takes
   * the node and gives the same bits. Since ABI 1.1.
   */
  CK_KERNEL_BATCH_INVARIANT = 1 << 0,
  /* Its table, a matrix whose first axis no other argument has, may be CK_TENSOR_UNLOADED. Since ABI 1.1. */
  CK_KERNEL_READS_ROWS = 1 << 1,
  /* Its `plan` is given offered_layouts. Since ABI 1.1. */
  CK_KERNEL_SHARES_LAYOUTS = 1 << 2
};

typedef struct ck_kernel {
  size_t struct_size;
  const char* name;
  const char* op;
  /* Needed on top of the backend's own. */
  ck_features features;
  /* The highest wins. Built in: scalar 0, avx2 and neon 100, avx512 200, amx 300. */
  int64_t priority;
  /*
   * The dtypes taken for each argument, and how many arguments and attributes the kernel knows.
   * Ops grow at their end too: the host keeps a node that uses a later one away from this kernel.
   */
  const ck_dtype_set* dtypes;
  uint32_t arg_count;
  uint32_t attr_count;
  /* Optional. Returns NULL to take the node, or else the reason why not. */
  const char* (*plan)(const ck_host* host, const ck_node* node, ck_kernel_plan* plan);
  /* Optional. Fills shared scratch and state. It is finished before the first call of `run`. */
  void (*stage)(const ck_call* call);
  /* Writes its range of the outputs. Calls come from any thread, at the same time, and in any order. */
  void (*run)(const ck_call* call);
  /* Optional. They bracket the calls that one thread makes for one node, to set up its registers. */
  void (*enter)(const ck_node* node);
  void (*leave)(void);
  /* Since ABI 1.1. */
  uint64_t flags;
} ck_kernel;

enum { CK_ARG_IN, CK_ARG_OUT, CK_ARG_STATE };
enum {
  /* A node may leave the argument out. */
  CK_ARG_OPTIONAL = 1 << 0
};

/* An argument of an op that a backend defines. */
typedef struct ck_arg_spec {
  size_t struct_size;
  const char* name;
  /* One letter for each axis. Axes with the same letter have the same extent throughout the op. */
  const char* axes;
  /* CK_INT32 stands alone, and only for an input. */
  ck_dtype_set dtypes;
  /* CK_ARG_IN, CK_ARG_OUT or CK_ARG_STATE. */
  uint32_t direction;
  /* For int32 indices: the letter of the axis that the host checks them against. Otherwise 0. */
  uint32_t indexes;
  uint64_t flags;
} ck_arg_spec;

enum { CK_ATTR_INTEGER, CK_ATTR_REAL, CK_ATTR_CHOICE, CK_ATTR_LIST };

typedef struct ck_attr_spec {
  size_t struct_size;
  const char* name;
  /* CK_ATTR_INTEGER and so on. */
  uint64_t type;
  /* The default. Without one, every node must give the attribute. */
  const ck_attr* fallback;
  /* Another value for ckconform to try. Needed if there is no default, except for a choice. */
  const ck_attr* sample;
  /* For a choice: the words that graphs use. Kernels get the index. */
  const char* const* choices;
  size_t choice_count;
} ck_attr_spec;

/* What an op's float64 reference works on. Both arrays hold NULL for an absent argument. */
typedef struct ck_reference {
  size_t struct_size;
  /* Its tensors have no data. */
  const ck_node* node;
  /* For each argument, row-major: inputs to read, outputs to write, and state to update. */
  double* const* values;
  /*
   * For each element of an output or of state: how far from the value a correct kernel may be
   * before it rounds to the dtype. They start as zero.
   */
  double* const* errors;
} ck_reference;

#define CK_MAX_LOOPS 8

/* A new op. Graphs can use it, and any backend can give it kernels, while this backend is selected. */
typedef struct ck_op {
  size_t struct_size;
  const char* name; /* "BACKEND.OP". A later release may build in any name that has no dot. */
  const ck_arg_spec* const* args;
  size_t arg_count;
  const ck_attr_spec* const* attrs;
  size_t attr_count;
  /* The letters of the 1 to CK_MAX_LOOPS axes along which calls are independent, outermost first. */
  const char* loops;
  /* Computes the whole op for ckconform. It may allocate, and should share no code with a kernel. */
  void (*reference)(const ck_reference* problem);
  /* Optional. Checks what letters cannot say. Returns NULL for a valid node, or else what is wrong. */
  const char* (*check)(const ck_node* node);
} ck_op;

enum {
  /* Used only when asked for by name. */
  CK_BACKEND_NOT_AUTOMATIC = 1 << 0,
  /*
   * Whatever its sets say, a backend meets no dtype after CK_Q6_K, or with this flag none after CK_FP8.
   * Since ABI 1.1.
   */
  CK_BACKEND_KNOWS_LEVELS = 1 << 1,
  /*
   * Asking for it by name rules out the backends of a higher priority, as for all that are built in.
   * Without it, the best of the others run what it lacks. Since ABI 1.1.
   */
  CK_BACKEND_CAPS_PRIORITY = 1 << 2
};

typedef struct ck_backend {
  /* These three stay where they are in every major version. */
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name;
  const char* description;
  /* Without all of these, the host calls nothing but the entry point. */
  ck_features features;
  uint64_t flags;
  const ck_kernel* const* kernels;
  size_t kernel_count;
  const ck_op* const* ops;
  size_t op_count;
  /* Optional. Makes this a graph backend: see <ckernel/emitter.h>. */
  const struct ck_emitter* emitter;
} ck_backend;

/*
 * The entry point. It runs on every CPU, so compile it without ISA flags, and give the library no
 * dynamic initialiser.
 */
__attribute__((visibility("default"))) const ck_backend* ckernel_backend(const ck_host* host);

#ifdef __cplusplus
}
#endif

#endif
