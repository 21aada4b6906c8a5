/* Where the guide starts: a whole backend, with a plain "linear" for one row and bf16 weights. */
#include <ckernel/backend.h>
#include <ckernel/ops.h>

static const char* plan_one_row(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  (void)host, (void)plan;
  return node->loops[0] == 1 ? NULL : "it takes one row";
}

static void run_one_row(const ck_call* call) {
  const ck_tensor* const* args = call->node->args;
  const float* input = args[CK_LINEAR_INPUT]->data;
  const uint16_t* weight = args[CK_LINEAR_WEIGHT]->data;
  float* out = args[CK_LINEAR_OUT]->data;
  const int64_t depth = args[CK_LINEAR_WEIGHT]->shape[1];
  for (int64_t n = call->begin[1]; n < call->end[1]; ++n) {
    float sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += input[k] * ck_bf16_to_fp32(weight[n * depth + k]);
    out[n] = sum;
  }
}

static const ck_kernel linear = {
    .struct_size = sizeof(ck_kernel),
    .name = "linear",
    .op = "linear",
    .dtypes = (const ck_dtype_set[]){CK_DTYPE_BIT(CK_FP32), CK_DTYPE_BIT(CK_BF16), CK_DTYPE_BIT(CK_FP32)},
    .arg_count = 3,
    .plan = plan_one_row,
    .run = run_one_row,
};

static const ck_backend backend = {
    .struct_size = sizeof(ck_backend),
    .abi_major = CK_ABI_MAJOR,
    .abi_minor = CK_ABI_MINOR,
    .name = "first",
    .kernels = (const ck_kernel* const[]){&linear},
    .kernel_count = 1,
};

const ck_backend* ckernel_backend(const ck_host* host) {
  (void)host;
  return &backend;
}
