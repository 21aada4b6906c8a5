/* A backend to copy. It overrides the built-in op "rmsnorm" and adds the op "example.softcap". */
#include <math.h>

#include <ckernel/backend.h>
#include <ckernel/ops.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FP32 CK_DTYPE_BIT(CK_FP32)
/* Above all the built-in backends, so that any of them may run the ops that this one lacks. */
#define PRIORITY 1000

/* <ckernel/ops.h> gives the formula, and the order of the arguments. The one loop is over rows. */
static void run_rmsnorm(const ck_call* call) {
  const ck_tensor* const* args = call->node->args;
  const float* input = args[CK_NORM_INPUT]->data;
  const float* gamma = args[CK_NORM_GAMMA]->data;
  float* out = args[CK_NORM_OUT]->data;
  const int64_t columns = args[CK_NORM_INPUT]->shape[1];
  const int64_t size = args[CK_NORM_GAMMA]->shape[0];
  const float eps = (float)call->node->attrs[CK_NORM_EPS]->real;

  for (int64_t start = call->begin[0] * columns; start < call->end[0] * columns; start += size) {
    float squares = 0;
    for (int64_t i = 0; i < size; ++i) squares += input[start + i] * input[start + i];
    const float scale = 1 / sqrtf(squares / (float)size + eps);
    for (int64_t i = 0; i < size; ++i) out[start + i] = input[start + i] * scale * gamma[i];
  }
}

static const ck_kernel rmsnorm_kernel = {
    .struct_size = sizeof(ck_kernel),
    .name = "rmsnorm",
    .op = "rmsnorm",
    .priority = PRIORITY,
    .dtypes = (const ck_dtype_set[]){FP32, FP32, FP32},
    .arg_count = 3,
    .attr_count = 1,
    .run = run_rmsnorm,
};

/* "example.softcap": out[t,e] = cap * tanh(input[t,e] / cap). Loops: t. */
enum { SOFTCAP_INPUT, SOFTCAP_OUT };
enum { SOFTCAP_CAP };

static void run_softcap(const ck_call* call) {
  const ck_tensor* const* args = call->node->args;
  const float* input = args[SOFTCAP_INPUT]->data;
  float* out = args[SOFTCAP_OUT]->data;
  const int64_t columns = args[SOFTCAP_INPUT]->shape[1];
  const float cap = (float)call->node->attrs[SOFTCAP_CAP]->real;
  for (int64_t i = call->begin[0] * columns; i < call->end[0] * columns; ++i)
    out[i] = cap * tanhf(input[i] / cap);
}

static const ck_kernel softcap_kernel = {
    .struct_size = sizeof(ck_kernel),
    .name = "softcap",
    .op = "example.softcap",
    .priority = PRIORITY,
    .dtypes = (const ck_dtype_set[]){FP32, FP32},
    .arg_count = 2,
    .attr_count = 1,
    .run = run_softcap,
};

/* ckconform holds the kernel to this. It allows for eight fp32 roundings. */
static void softcap_reference(const ck_reference* problem) {
  const int64_t* shape = problem->node->args[SOFTCAP_INPUT]->shape;
  const double cap = problem->node->attrs[SOFTCAP_CAP]->real;
  for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
    const double value = cap * tanh(problem->values[SOFTCAP_INPUT][i] / cap);
    problem->values[SOFTCAP_OUT][i] = value;
    problem->errors[SOFTCAP_OUT][i] = 8 * 0x1p-24 * fabs(value);
  }
}

static const char* check_softcap(const ck_node* node) {
  return node->attrs[SOFTCAP_CAP]->real > 0 ? NULL : "cap must be positive";
}

static const ck_arg_spec* const softcap_args[] = {
    &(const ck_arg_spec){sizeof(ck_arg_spec), "input", "te", FP32, CK_ARG_IN, 0, 0},
    &(const ck_arg_spec){sizeof(ck_arg_spec), "out", "te", FP32, CK_ARG_OUT, 0, 0},
};

static const ck_attr_spec cap_attr = {
    .struct_size = sizeof(ck_attr_spec),
    .name = "cap",
    .type = CK_ATTR_REAL,
    .fallback = &(const ck_attr){.struct_size = sizeof(ck_attr), .real = 30},
    .sample = &(const ck_attr){.struct_size = sizeof(ck_attr), .real = 0.7},
};

static const ck_op softcap_op = {
    .struct_size = sizeof(ck_op),
    .name = "example.softcap",
    .args = softcap_args,
    .arg_count = COUNT(softcap_args),
    .attrs = (const ck_attr_spec* const[]){&cap_attr},
    .attr_count = 1,
    .loops = "t",
    .reference = softcap_reference,
    .check = check_softcap,
};

static const ck_kernel* const kernels[] = {&rmsnorm_kernel, &softcap_kernel};
static const ck_op* const ops[] = {&softcap_op};

static const ck_backend backend = {
    .struct_size = sizeof(ck_backend),
    .abi_major = CK_ABI_MAJOR,
    .abi_minor = CK_ABI_MINOR,
    .name = "example",
    .description = "An example in plain C",
    .flags = CK_BACKEND_NOT_AUTOMATIC,
    .kernels = kernels,
    .kernel_count = COUNT(kernels),
    .ops = ops,
    .op_count = COUNT(ops),
};

const ck_backend* ckernel_backend(const ck_host* host) {
  (void)host;
  return &backend;
}
