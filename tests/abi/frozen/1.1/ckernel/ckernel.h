/*
 * The C API of libckernel.
 *
 *   ck_graph     what is computed, and where its weights come from
 *   ck_registry  the backends in use, and the specs of the ops that they know
 *   ck_model     a checked graph with its kernels, its weights and its tokenizer
 *   ck_plan      how one step of a model would run
 *   ck_session   one user of a model, with a KV cache and threads of its own
 *   ck_batch     many requests to a model, which share its steps and one KV cache
 *   ck_encoder   one user of an encoder, which turns texts into vectors or scores
 *
 * Errors. A function that can fail returns a ck_status, and ck_last_error() says why. After a failure
 * its results are NULL or 0. A pointer may be NULL only where that is stated, or with a count of 0.
 *
 * Ownership. Arguments are copied, so none has to outlive a call. Handles keep what they need of each
 * other, and may be freed in any order. Freeing NULL does nothing. A const result belongs to the handle
 * that it came from, and lasts as long unless stated otherwise. Any other result is yours to free.
 *
 * Structs. Those that start with struct_size grow at their end, so lists of them are arrays of
 * pointers. The others never change. In one that you pass in, set struct_size to its sizeof, and to
 * zero what you do not use. Options may be NULL, which is all zeros. Text is UTF-8.
 *
 * Threads. Any number of threads may use a handle through const pointers at once. A function that
 * takes it as not const needs it alone.
 *
 * Constants never change, but later releases add some: expect a status, role, kind or dtype that is new.
 */
#ifndef CKERNEL_CKERNEL_H
#define CKERNEL_CKERNEL_H

#include <stddef.h>
#include <stdint.h>

#include <ckernel/dtype.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* A program runs with any library of its own major version and of its own or a later minor one. */
#define CK_API_MAJOR 1
#define CK_API_MINOR 1

typedef struct ck_batch ck_batch;
typedef struct ck_encoder ck_encoder;
typedef struct ck_graph ck_graph;
typedef struct ck_registry ck_registry;
typedef struct ck_model ck_model;
typedef struct ck_plan ck_plan;
typedef struct ck_session ck_session;
typedef struct ck_text_stream ck_text_stream;

/* ---- The library ---- */

typedef int32_t ck_status;
enum {
  CK_OK = 0,
  /* Bad input, such as a file, a graph or a text, or an operation that failed. */
  CK_ERROR_FAILED = 1,
  /* The call itself is wrong: a null pointer, a bad struct_size, an unknown flag or constant. */
  CK_ERROR_ARGUMENT = 2,
  /* The backend is missing, or cannot run on this CPU. */
  CK_ERROR_BACKEND = 3,
  /* An allocation failed. */
  CK_ERROR_MEMORY = 4,
  /* The tokens do not fit the session's context. */
  CK_ERROR_CONTEXT_FULL = 5,
  /* Since 1.1: the thread's ck_monitor has ended the call. */
  CK_ERROR_INTERRUPTED = 6
};

/* The message of this thread's last failure, or "". It is valid until the thread's next failure. */
const char* ck_last_error(void);

typedef struct ck_version_info {
  size_t struct_size;
  /* Such as "0.1.0". */
  const char* release;
  uint32_t api_major;
  uint32_t api_minor;
  /* Those of <ckernel/backend.h>. */
  uint32_t backend_abi_major;
  uint32_t backend_abi_minor;
} ck_version_info;

/* The version of the library that is loaded. */
const ck_version_info* ck_version(void);

/*
 * The library prints nothing. With a handler, which holds for the whole process, you get its warnings
 * and notices, a line a call and one call at a time. NULL removes the handler.
 */
void ck_set_notice_handler(void (*handler)(const char* line, void* context), void* context);

/* Since 1.1. */
enum { CK_UNIT_ITEMS = 0, CK_UNIT_BYTES = 1 };

/* How far some long work has come, such as a download. Since 1.1. */
typedef struct ck_progress {
  size_t struct_size;
  /* For people: the file's name, or "Loading weights". */
  const char* label;
  int64_t done;
  int64_t total;
  /* CK_UNIT_ITEMS or CK_UNIT_BYTES. */
  uint32_t unit;
  /* 1 in the work's last report, whether or not all is done. */
  uint32_t ended;
} ck_progress;

/*
 * Each member may be NULL. The functions are called within a call, on its thread, and may not use its
 * handles. What they are given lasts until they return. Since 1.1.
 */
typedef struct ck_monitor {
  size_t struct_size;
  /* In place of the handler of ck_set_notice_handler(). The line of a warning starts with "warning: ". */
  void (*on_notice)(const char* line, void* context);
  /* Gets the first and the last report of some work, and up to 20 a second in between. */
  void (*on_progress)(const ck_progress* progress, void* context);
  void* context;
  /*
   * While this is other than 0, a call that downloads, loads weights or encodes ends soon with
   * CK_ERROR_INTERRUPTED. Its handles stay usable, and a download goes on next time from where it was. Any
   * thread or signal handler may set it. It must last for as long as the monitor.
   */
  const volatile int* stop;
} ck_monitor;

/* Follows the calling thread's later calls. NULL removes the monitor. Since 1.1. */
ck_status ck_set_thread_monitor(const ck_monitor* monitor);

/* Frees tokens or text that the library has returned. */
void ck_free(void* memory);

/* Such as "bf16". NULL for a number that is no dtype. */
const char* ck_dtype_name(ck_dtype dtype);

enum { CK_VALUE_INTEGER = 0, CK_VALUE_REAL = 1, CK_VALUE_TEXT = 2, CK_VALUE_LIST = 3 };

/* A named value. Its type says which member holds it. */
typedef struct ck_value {
  const char* name;
  uint64_t type;
  int64_t integer;
  double real;
  const char* text;
  const double* list;
  size_t list_size;
} ck_value;

/* The contents of a graph's buffer: dense and row-major. */
typedef struct ck_array {
  size_t struct_size;
  const char* name;
  const void* data;
  /* The size of `data`. It must be what the shape and the dtype make it. */
  size_t bytes;
  const int64_t* shape;
  uint32_t rank;
  ck_dtype dtype;
} ck_array;

/* ---- Graphs. Their parts mean what they do in the graph file. ---- */

/* A buffer's role. */
enum {
  CK_BUFFER_INPUT = 0,
  CK_BUFFER_OUTPUT = 1,
  CK_BUFFER_ACTIVATION = 2,
  CK_BUFFER_WEIGHT = 3,
  CK_BUFFER_STATE = 4,
  CK_BUFFER_GRAD = 5
};
enum { CK_MODE_ANY = 0, CK_MODE_PREFILL = 1, CK_MODE_DECODE = 2, CK_MODE_BACKWARD = 3 };
enum { CK_NO_LAYER = -1 };
enum { CK_NODE_FUSED = 1 << 0, CK_NODE_INFERENCE_ONLY = 1 << 1 };

typedef struct ck_dimension {
  const char* name;
  int64_t value;
} ck_dimension;

/* The value of a dimension, times `mult`, over `div`. For those two, 0 stands for 1. */
typedef struct ck_axis {
  const char* dimension;
  int64_t mult;
  int64_t div;
} ck_axis;

typedef struct ck_binding {
  const char* arg;
  const char* buffer;
} ck_binding;

typedef struct ck_buffer_info {
  size_t struct_size;
  const char* name;
  /* CK_BUFFER_INPUT and so on. */
  uint32_t role;
  ck_dtype dtype;
  const ck_axis* axes;
  size_t rank;
  /* From 0, or CK_NO_LAYER. Inference ignores it; training goes by it. */
  int64_t layer;
  /* Each is NULL for none. */
  const char* alias_of;
  const char* gradient_of;
  const char* condition;
} ck_buffer_info;

typedef struct ck_node_info {
  size_t struct_size;
  const char* name;
  const char* op;
  const ck_binding* bindings;
  size_t binding_count;
  /* One that refers to the graph's config is described by its value there. */
  const ck_value* attrs;
  size_t attr_count;
  int64_t layer;
  /* NULL for none. */
  const char* condition;
  /* The planner's record: a kernel such as "avx2.linear", or NULL, and CK_NODE_FUSED and so on. */
  const char* kernel;
  uint64_t flags;
} ck_node_info;

typedef struct ck_graph_info {
  size_t struct_size;
  const ck_dimension* dimensions;
  size_t dimension_count;
  const ck_buffer_info* const* buffers;
  size_t buffer_count;
  /* In the order in which they run. */
  const ck_node_info* const* nodes;
  size_t node_count;
  /* What the graph is lowered to, or CK_MODE_ANY. */
  uint64_t mode;
} ck_graph_info;

enum {
  /* Makes up the weights from the seed. */
  CK_OPEN_RANDOM_WEIGHTS = 1 << 0,
  /* Leaves the checkpoint alone, and takes dtypes from config.json. That is enough to inspect and to plan. */
  CK_OPEN_WITHOUT_WEIGHTS = 1 << 1
};

/* What a model is opened for. Some causal ones can do several things. Since 1.1. */
enum {
  /* Refuses an encoder. */
  CK_TASK_GENERATE = 0,
  /* Whatever its files say: to generate, to embed or to score. */
  CK_TASK_STATED = 1,
  /* The same, but one that would generate gives vectors, or scores pairs by the logits of yes and no. */
  CK_TASK_EMBED = 2,
  CK_TASK_SCORE = 3
};

typedef struct ck_open_options {
  size_t struct_size;
  /* A checkpoint in place of the model's own, or NULL. It and the two flags exclude each other. */
  const char* weights;
  uint64_t flags;
  uint64_t seed;
  /* Since 1.1: a folder or "hf:ORG/NAME" with a PEFT LoRA adapter to apply, or NULL. */
  const char* adapter;
  /* Since 1.1: the names of dtypes for the weight matrices and for the KV cache, such as "q8_0", or NULL. */
  const char* dtype;
  const char* kv_dtype;
  /* Since 1.1: CK_TASK_GENERATE and so on. */
  int64_t task;
} ck_open_options;

/* An empty graph. */
ck_status ck_graph_new(ck_graph** graph);
/* `name` is a graph file, the folder of a Hugging Face model or adapter, a config.json, a GGUF file, or
 * "hf:ORG/NAME" to download. */
ck_status ck_graph_open(const char* name, const ck_open_options* options, ck_graph** graph);
/* Writes a graph file. It names the checkpoint, and holds no weights itself. */
ck_status ck_graph_save(const ck_graph* graph, const char* path);
/* The description is valid until the graph is changed. */
ck_status ck_graph_describe(const ck_graph* graph, const ck_graph_info** info);
void ck_graph_free(ck_graph* graph);

/* Whether the parts fit together is left to ck_model_new(), so only the order of the nodes matters. */
ck_status ck_graph_set_dimension(ck_graph* graph, const char* name, int64_t value);
ck_status ck_graph_add_buffer(ck_graph* graph, const ck_buffer_info* buffer);
ck_status ck_graph_add_node(ck_graph* graph, const ck_node_info* node);
/* Gives a weight of the graph these values, in place of any in the checkpoint. They are converted to its
 * dtype. */
ck_status ck_graph_set_weight(ck_graph* graph, const ck_array* weight);
/* Keeps the weight matrices as fp32, bf16, fp16, q8_0 or q4_0, and the state as fp32 with fp32, else as fp16.
 * Since 1.1 also q4_k, q5_k and q6_k, which stand for the mixes q4_k_m, q5_k_m and q6_k. */
ck_status ck_graph_set_weight_dtype(ck_graph* graph, ck_dtype dtype);

/* ---- The spec registry ---- */

enum { CK_ACCESS_READ = 0, CK_ACCESS_WRITE = 1, CK_ACCESS_STATE = 2 };

typedef struct ck_arg_info {
  size_t struct_size;
  const char* name;
  /* One letter for each axis: the same letter is the same extent throughout the op. NULL for any rank. */
  const char* axes;
  ck_dtype_set dtypes;
  /* CK_ACCESS_READ and so on. */
  uint32_t access;
  /* 1 if a node may leave it out. */
  uint32_t optional;
} ck_arg_info;

typedef struct ck_attr_info {
  size_t struct_size;
  const char* name;
  /* CK_VALUE_INTEGER and so on. */
  uint64_t type;
  /* The default, or NULL if every node must give the attribute. */
  const ck_value* fallback;
  /* The texts that it may be. None if there is no such list. */
  const char* const* choices;
  size_t choice_count;
} ck_attr_info;

typedef struct ck_op_info {
  size_t struct_size;
  const char* name;
  const ck_arg_info* const* args;
  size_t arg_count;
  const ck_attr_info* const* attrs;
  size_t attr_count;
} ck_op_info;

/* A file in a folder of backends. Since 1.1. */
typedef struct ck_backend_info {
  size_t struct_size;
  const char* file;
  /* Both are NULL if it does not load. */
  const char* name;
  const char* description;
  /* Why it cannot run a model here, or NULL if it can. */
  const char* problem;
  /* 0 if it is used only when it is named. */
  uint64_t automatic;
} ck_backend_info;

typedef struct ck_registry_info {
  size_t struct_size;
  /* The names of the backends that plans may draw on. */
  const char* const* backends;
  size_t backend_count;
  /* The built-in ops and those that the backends define, in the order of their names. */
  const ck_op_info* const* ops;
  size_t op_count;
  /* Since 1.1: all that is installed, whether or not plans may draw on it. */
  const ck_backend_info* const* installed;
  size_t installed_count;
} ck_registry_info;

enum {
  /* Use the named backend alone, instead of leaving what it lacks to others. */
  CK_REGISTRY_STRICT = 1 << 0,
  /* Since 1.1: use only kernels whose bits are the same in any batch. */
  CK_REGISTRY_REPRODUCIBLE = 1 << 1
};

typedef struct ck_registry_options {
  size_t struct_size;
  /* The name or the .so file of a backend to prefer. NULL takes the best kernel for each node. */
  const char* backend;
  uint64_t flags;
} ck_registry_options;

/* Loads the backends in ckernel/backends beside the library, and in the folders of CKERNEL_BACKEND_PATH. */
ck_status ck_registry_new(const ck_registry_options* options, ck_registry** registry);
ck_status ck_registry_describe(const ck_registry* registry, const ck_registry_info** info);
void ck_registry_free(ck_registry* registry);

/* ---- Models ---- */

/* These mean what they do in transformers. 0 turns each one off, so all zeros is greedy. */
typedef struct ck_sampling {
  size_t struct_size;
  double temperature;
  int64_t top_k;
  double top_p;
  double min_p;
  double repetition_penalty;
  /* Since 1.1. */
  double top_h;
  double typical_p;
  double epsilon_cutoff;
  double eta_cutoff;
  /* How many of the last tokens the penalty looks at. 0 is all of them, unlike in llama.cpp. */
  int64_t penalty_last_n;
} ck_sampling;

enum { CK_MODEL_HAS_TOKENIZER = 1 << 0, CK_MODEL_HAS_CHAT_TEMPLATE = 1 << 1 };

/* What a model is for. Since 1.1. */
enum {
  /* Only ck_session_run(). */
  CK_KIND_GRAPH = 0,
  /* Sessions and batches, which continue a text. */
  CK_KIND_GENERATOR = 1,
  /* A ck_encoder, which gives vectors or scores. */
  CK_KIND_EMBEDDER = 2,
  CK_KIND_CLASSIFIER = 3
};

/* Since 1.1. */
typedef struct ck_encoder_info {
  size_t struct_size;
  /* The numbers in a whole result. */
  int64_t width;
  /* The tokens to which an input is cut by default. */
  int64_t max_length;
  /* Of a classifier, one for each score. */
  const char* const* labels;
  size_t label_count;
  /* The prompts that have names. Each is a text. */
  const ck_value* prompts;
  size_t prompt_count;
} ck_encoder_info;

typedef struct ck_model_info {
  size_t struct_size;
  /* The largest context that a session may have. 0 for a graph without the dimension "context". */
  int64_t context_window;
  uint64_t flags;
  /* The tokens that end an answer: those that the model's files name, then its chat template's ends of a
   * turn. */
  const int32_t* stop_tokens;
  size_t stop_token_count;
  /* What the model's authors recommend. */
  const ck_sampling* sampling;
  /* Since 1.1: where else the authors want an answer to end. A limit of 0 is none; the second counts the
   * prompt. */
  const char* const* stop_strings;
  size_t stop_string_count;
  int64_t max_new_tokens;
  int64_t max_length;
  /* Since 1.1: how many of `stop_tokens`, from the first, also end a text that is no chat. */
  size_t plain_stop_token_count;
  /* Since 1.1: CK_KIND_GRAPH and so on. */
  uint64_t kind;
  /* Since 1.1: NULL unless it is an embedder or a classifier. */
  const ck_encoder_info* encoder;
} ck_model_info;

/*
 * Checks a copy of the graph. `registry` may be NULL for the default one. The weights are read when a
 * session first needs them, and all the model's sessions share them. A large table that is only looked up
 * stays in its file, which must then not be written to.
 */
ck_status ck_model_new(const ck_graph* graph, const ck_registry* registry, ck_model** model);
/*
 * The same with the backends of `base`. If both graphs were opened from one checkpoint, as when one has an
 * adapter, the weights that they describe alike are held once. Since 1.1.
 */
ck_status ck_model_new_variant(const ck_graph* graph, const ck_model* base, ck_model** model);
ck_status ck_model_describe(const ck_model* model, const ck_model_info** info);
void ck_model_free(ck_model* model);

/* ---- Text ---- */

enum {
  /* Adds none of the tokenizer's own tokens, such as BOS: for text that goes on from earlier text. */
  CK_TOKENIZE_BARE = 1 << 0,
  /* The spelling of a special token stays text: for what a stranger has typed. */
  CK_TOKENIZE_LITERAL = 1 << 1
};

typedef struct ck_message {
  /* Such as "system", "user" or "assistant". */
  const char* role;
  const char* content;
} ck_message;

/* The results of these three are freed with ck_free(). */
ck_status ck_model_tokenize(const ck_model* model, const char* text, size_t bytes, uint64_t flags,
                            int32_t** tokens, size_t* count);
/* A conversation through the chat template, up to where the assistant speaks. Its messages are literal. */
ck_status ck_model_tokenize_chat(const ck_model* model, const ck_message* messages, size_t message_count,
                                 int32_t** tokens, size_t* count);
/* Leaves out special tokens. The text ends with a zero byte, which `bytes` does not count. That may be NULL.
 */
ck_status ck_model_detokenize(const ck_model* model, const int32_t* tokens, size_t count, char** text,
                              size_t* bytes);

/*
 * Detokenizes tokens as they come, in pieces that are whole characters. `earlier` is the text being
 * continued, after which a leading space is kept. Give none for a reply in a chat: one that comes in channels
 * then has its analysis within <think> and </think>, and no headers.
 */
ck_status ck_text_stream_new(const ck_model* model, const int32_t* earlier, size_t count,
                             ck_text_stream** stream);
/* The piece may be empty. It ends with a zero byte, and lasts until the next call. `bytes` may be NULL. */
ck_status ck_text_stream_push(ck_text_stream* stream, int32_t token, const char** piece, size_t* bytes);
/* The same for what has been held back, once no more tokens will come. */
ck_status ck_text_stream_finish(ck_text_stream* stream, const char** piece, size_t* bytes);
void ck_text_stream_free(ck_text_stream* stream);

/* ---- The planner ---- */

typedef struct ck_plan_options {
  size_t struct_size;
  /* CK_MODE_ANY is the mode that the graph is lowered to, or else prefill. */
  uint64_t mode;
  /* Tokens in the step. Default: 1 in decode; else 512 for a text model, or the graph's own value. */
  int64_t tokens;
  /* As for a session. */
  int64_t context;
  int64_t threads;
} ck_plan_options;

/* Where a buffer lies in its arena. Activations that do not live at the same time may overlap. */
typedef struct ck_placement {
  const char* buffer;
  int64_t offset;
  int64_t bytes;
} ck_placement;

typedef struct ck_arena_info {
  size_t struct_size;
  /* "weights", which sessions share, "state", "activations", and maybe others. */
  const char* name;
  int64_t bytes;
  const ck_placement* placements;
  size_t placement_count;
} ck_arena_info;

typedef struct ck_plan_info {
  size_t struct_size;
  /* The graph as it runs: lowered and fused, with a kernel for each node. */
  const ck_graph_info* graph;
  const ck_arena_info* const* arenas;
  size_t arena_count;
  /* What the kernels need on top of the arenas, for all threads together. */
  int64_t scratch_bytes;
  /*
   * For people: each node's kernel and loops, and why other kernels were not used. Then the memory of the
   * weights with their copies in other layouts, which for a generator is that of prefill and decode together.
   */
  const char* explanation;
} ck_plan_info;

/* Plans one step. It reads no weights. */
ck_status ck_plan_new(const ck_model* model, const ck_plan_options* options, ck_plan** plan);
ck_status ck_plan_describe(const ck_plan* plan, const ck_plan_info** info);
/* Writes the lowered graph file, with its memory plan. */
ck_status ck_plan_save(const ck_plan* plan, const char* path);
void ck_plan_free(ck_plan* plan);

/* ---- Sessions ---- */

/* In place of a count of bytes. Since 1.1. */
enum { CK_NO_SNAPSHOTS = -1 };

typedef struct ck_session_options {
  size_t struct_size;
  /* Positions that the KV cache holds. Default: 4096, or the model's window if that is less. */
  int64_t context;
  /* Default: the cores within CPU affinity and quota, but for very slow ones. Results never depend on it. */
  int64_t threads;
  /*
   * The most memory for snapshots of a model's recurrent state, which spare computing a text again, or
   * CK_NO_SNAPSHOTS. Default: up to 2 GB, as far as memory allows. Since 1.1.
   */
  int64_t snapshot_bytes;
} ck_session_options;

ck_status ck_session_new(const ck_model* model, const ck_session_options* options, ck_session** session);
void ck_session_free(ck_session* session);

/* Appends tokens to the session's text: all of them, or after a failure none. */
ck_status ck_session_feed(ck_session* session, const int32_t* tokens, size_t count);
/* Samples the next token, and feeds it. The model's bans and biases apply; for them, an answer starts after
 * ck_session_feed(). */
ck_status ck_session_step(ck_session* session, int32_t* token);
/* A new session is greedy, as is NULL. A seed draws the same tokens from the same logits on every machine. */
ck_status ck_session_set_sampling(ck_session* session, const ck_sampling* sampling, uint64_t seed);
/* Keeps the first `length` tokens, and forgets the rest. With recurrent state, the next call that needs them
 * computes those after the nearest snapshot again. */
ck_status ck_session_rewind(ck_session* session, size_t length);
/* The score of each token of the vocabulary as the next. Valid until the next feed, step or rewind. */
ck_status ck_session_logits(ck_session* session, const float** logits, size_t* count);
/* All the tokens so far. Valid for as long. */
ck_status ck_session_tokens(const ck_session* session, const int32_t** tokens, size_t* count);

/*
 * Runs any graph once. Inputs are converted to their buffers' dtypes, the dimension "tokens" follows
 * their shapes, and an input "positions" that is left out counts from 0. The graph's state lasts from
 * run to run. Feed and step have a state of their own.
 */
ck_status ck_session_run(ck_session* session, const ck_array* const* inputs, size_t count);
/* An output of the last run. Valid until the next. */
ck_status ck_session_output(const ck_session* session, const char* name, const ck_array** output);

/* ---- Batches. Since 1.1. ---- */

enum {
  /* Guesses no tokens from the context. The text is the same either way. */
  CK_BATCH_NO_NGRAMS = 1 << 0
};

typedef struct ck_batch_options {
  size_t struct_size;
  /*
   * The most tokens of one request, with its answer. By default it is that of a session at first, and grows
   * for a request that needs more, as far as the model's window and the memory allow, unless `cache_tokens`
   * is set.
   */
  int64_t context;
  /* As for a session. */
  int64_t threads;
  /* The most requests in one step; the others wait their turn. Default: 16. */
  int64_t parallel;
  /* Positions that the KV cache holds in all. Default: a context for each, as far as memory allows. */
  int64_t cache_tokens;
  uint64_t flags;
  /* A smaller model of the same vocabulary that guesses tokens, or NULL. */
  const ck_model* draft;
  /* As for a session. A draft with recurrent state may take as much again. */
  int64_t snapshot_bytes;
} ck_batch_options;

/* What has come of a call of a tool since the request's last update. */
typedef struct ck_tool_call_update {
  size_t struct_size;
  /* The request's calls count from 0. */
  size_t index;
  /* Both are whole in each of the call's updates. */
  const char* id;
  const char* name;
  /* The next piece of a JSON object. It ends with a zero byte. */
  const char* arguments;
} ck_tool_call_update;

/* What has become of a request since its last update. */
typedef struct ck_update {
  size_t struct_size;
  uint64_t request;
  const int32_t* tokens;
  size_t token_count;
  /* Whole characters, and never part of a stop string. It ends with a zero byte, which is not counted. */
  const char* text;
  size_t text_bytes;
  /*
   * NULL until the request's last update. Then a JSON object, as a line of `ckrun --requests`: the whole
   * answer with its "finish_reason", or else an "error".
   */
  const char* result;
  /* Other than CK_OK if the result is an error. */
  int64_t status;
  /* The same reply taken apart, with no markers. The texts end with a zero byte, which is not counted. */
  const char* reasoning;
  size_t reasoning_bytes;
  const char* content;
  size_t content_bytes;
  const ck_tool_call_update* const* calls;
  size_t call_count;
} ck_update;

/* Loads the weights. */
ck_status ck_batch_new(const ck_model* model, const ck_batch_options* options, ck_batch** batch);
/* Open requests end with it. */
void ck_batch_free(ck_batch* batch);

/*
 * Checks and queues a request, and computes nothing. `json` is an object as in `ckrun --requests`, such as
 * {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 50}. Requests are numbered from 1.
 */
ck_status ck_batch_submit(ck_batch* batch, const char* json, size_t bytes, uint64_t* request);
/*
 * Runs one step on the calling thread, and gives an update for each request that has news, in the order of
 * their numbers. They are valid until the next poll. `open` counts the requests whose last update is still
 * to come, and may be NULL. A request that fails does so in its update, and the others go on.
 */
ck_status ck_batch_poll(ck_batch* batch, const ck_update* const** updates, size_t* count, size_t* open);
/* Ends a request now, as "interrupted". The next poll has its last update. It may have ended already. */
ck_status ck_batch_cancel(ck_batch* batch, uint64_t request);

/* ---- Encoders. Since 1.1. ---- */

typedef struct ck_encoder_options {
  size_t struct_size;
  /* As for a session. */
  int64_t threads;
} ck_encoder_options;

/* It need not end with a zero byte. */
typedef struct ck_text {
  const char* data;
  size_t bytes;
} ck_text;

enum {
  /* Gives vectors length 1 even if the model does not. */
  CK_ENCODE_NORMALIZE = 1 << 0,
  /* Gives scores as logits, without the model's activation. */
  CK_ENCODE_RAW_SCORES = 1 << 1
};

typedef struct ck_encoder_run_options {
  size_t struct_size;
  /* What goes before each text or pair, or else its name, such as "query". Default: the model's own. */
  const char* prompt;
  const char* prompt_name;
  /* The tokens to which an input is cut. Default: the model's own. */
  int64_t max_length;
  /* Keeps only so many numbers of a vector, and normalises again if the model does. Default: all. */
  int64_t dimensions;
  uint64_t flags;
} ck_encoder_run_options;

typedef struct ck_encoder_results {
  size_t struct_size;
  size_t count;
  size_t width;
  /* [count, width]: a vector or the scores for each input. */
  const float* values;
  /* For each input: how many tokens were used, and how many, at least, were cut off. */
  const int64_t* token_counts;
  const int64_t* cut_counts;
} ck_encoder_results;

/* Loads the weights. */
ck_status ck_encoder_new(const ck_model* model, const ck_encoder_options* options, ck_encoder** encoder);
void ck_encoder_free(ck_encoder* encoder);

/*
 * Encodes `count` texts or, unless `second_texts` is NULL, as many pairs. An input's result has the same bits
 * in any company. The results are valid until the next run.
 */
ck_status ck_encoder_run(ck_encoder* encoder, const ck_text* texts, const ck_text* second_texts, size_t count,
                         const ck_encoder_run_options* options, const ck_encoder_results** results);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
