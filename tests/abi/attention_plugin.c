/*
 * A plugin as one could be written for ABI 1.0, and built against those headers alone: "attention", with
 * caches in a layout of its own. It must keep running whole models, so never adapt it to a later host.
 */
#include <math.h>

#include <ckernel/backend.h>
#include <ckernel/ops.h>

#define FP32 CK_DTYPE_BIT(CK_FP32)
#define CACHE (FP32 | CK_DTYPE_BIT(CK_FP16))

/* A cache is [slots, kv heads, head_dim] and fp32, whatever its dtype, so a host must not read it. */
static size_t cache_bytes(const ck_tensor* cache) {
  return (size_t)(cache->shape[0] * cache->shape[1] * cache->shape[2]) * sizeof(float);
}

static const ck_layout by_slot = {.struct_size = sizeof(ck_layout), .name = "by slot", .bytes = cache_bytes};

static const char* plan_attention(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  (void)host;
  plan->layouts[CK_ATTENTION_K_CACHE] = plan->layouts[CK_ATTENTION_V_CACHE] = &by_slot;
  plan->stage_items = node->args[CK_ATTENTION_K_CACHE]->shape[0];
  plan->workspace_bytes = (size_t)node->attrs[CK_ATTENTION_HEAD_DIM]->integer * sizeof(double);
  return NULL;
}

static float* slot_of(const ck_tensor* cache, int64_t slot, int64_t kv_head) {
  return (float*)cache->data + (slot * cache->shape[0] + kv_head) * cache->shape[2];
}

static void store(const ck_tensor* rows, const int32_t* positions, int64_t kv_head, const ck_tensor* cache) {
  const int64_t width = cache->shape[2];
  for (int64_t t = 0; t < rows->shape[0]; ++t) {
    const float* from = (const float*)rows->data + t * rows->shape[1] + kv_head * width;
    float* to = slot_of(cache, positions[t], kv_head);
    for (int64_t i = 0; i < width; ++i)
      to[i] = cache->dtype == CK_FP16 ? ck_fp16_to_fp32(ck_fp32_to_fp16(from[i])) : from[i];
  }
}

/* An item is a KV head. */
static void stage_attention(const ck_call* call) {
  const ck_tensor* const* args = call->node->args;
  const int32_t* positions = args[CK_ATTENTION_POSITIONS]->data;
  for (int64_t kv_head = call->begin[0]; kv_head < call->end[0]; ++kv_head) {
    store(args[CK_ATTENTION_K], positions, kv_head, args[CK_ATTENTION_K_CACHE]);
    store(args[CK_ATTENTION_V], positions, kv_head, args[CK_ATTENTION_V_CACHE]);
  }
}

static double dot(const float* a, const float* b, int64_t length) {
  double sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += (double)a[i] * b[i];
  return sum;
}

static void attend(const ck_call* call, int64_t t, int64_t head) {
  const ck_tensor* const* args = call->node->args;
  const ck_attr* const* attrs = call->node->attrs;
  const ck_tensor* keys = args[CK_ATTENTION_K_CACHE];
  const int64_t width = attrs[CK_ATTENTION_HEAD_DIM]->integer;
  const int64_t window = attrs[CK_ATTENTION_WINDOW]->integer;
  const double given = attrs[CK_ATTENTION_SCALE]->real;
  const double scale = given != 0 ? given : 1 / sqrt((double)width);
  const int64_t heads = call->node->loops[1];
  const int64_t kv_head = head / (heads / keys->shape[0]);
  const int64_t end = ((const int32_t*)args[CK_ATTENTION_POSITIONS]->data)[t] + 1;
  const int64_t first = window == 0 || window > end ? 0 : end - window;
  const float* query = (const float*)args[CK_ATTENTION_Q]->data + (t * heads + head) * width;
  float* out = (float*)args[CK_ATTENTION_OUT]->data + (t * heads + head) * width;

  double highest = -INFINITY;
  for (int64_t slot = first; slot < end; ++slot)
    highest = fmax(highest, scale * dot(query, slot_of(keys, slot, kv_head), width));

  double* sums = call->workspace;
  double total = 0;
  for (int64_t i = 0; i < width; ++i) sums[i] = 0;
  for (int64_t slot = first; slot < end; ++slot) {
    const double weight = exp(scale * dot(query, slot_of(keys, slot, kv_head), width) - highest);
    const float* value = slot_of(args[CK_ATTENTION_V_CACHE], slot, kv_head);
    for (int64_t i = 0; i < width; ++i) sums[i] += weight * value[i];
    total += weight;
  }
  for (int64_t i = 0; i < width; ++i) out[i] = (float)(sums[i] / total);
}

static void run_attention(const ck_call* call) {
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head) attend(call, t, head);
  }
}

static const ck_kernel attention_kernel = {
    .struct_size = sizeof(ck_kernel),
    .name = "attention",
    .op = "attention",
    .priority = 1000,
    .dtypes = (const ck_dtype_set[]){FP32, FP32, FP32, CK_DTYPE_BIT(CK_INT32), FP32, CACHE, CACHE},
    .arg_count = 7,
    .attr_count = 3,
    .plan = plan_attention,
    .stage = stage_attention,
    .run = run_attention,
};

static const ck_backend backend = {
    .struct_size = sizeof(ck_backend),
    .abi_major = CK_ABI_MAJOR,
    .abi_minor = CK_ABI_MINOR,
    .name = "released",
    .description = "Attention for ABI 1.0",
    .flags = CK_BACKEND_NOT_AUTOMATIC,
    .kernels = (const ck_kernel* const[]){&attention_kernel},
    .kernel_count = 1,
};

const ck_backend* ckernel_backend(const ck_host* host) {
  (void)host;
  return &backend;
}
