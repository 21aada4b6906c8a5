/* What the backend declares. This file is compiled for any CPU. */
#include "linear.h"

#define FP32 CK_DTYPE_BIT(CK_FP32)
#define BF16 CK_DTYPE_BIT(CK_BF16)

/* Every aarch64 CPU has the vectors that multiply.c uses. */
#ifdef __x86_64__
#define FEATURES (CK_CPU_AVX2 | CK_CPU_FMA)
#else
#define FEATURES 0
#endif

static const ck_kernel linear = {
    .struct_size = sizeof(ck_kernel),
    .name = "linear",
    .op = "linear",
    /* input, weight, out, bias, residual */
    .dtypes = (const ck_dtype_set[]){FP32, FP32 | BF16, FP32, FP32, FP32},
    .arg_count = 5,
    .attr_count = 0,
    .plan = plan_linear,
    .run = run_linear,
    .flags = CK_KERNEL_BATCH_INVARIANT | CK_KERNEL_SHARES_LAYOUTS,
};

static const ck_kernel* const kernels[] = {&linear};

static const ck_backend backend = {
    .struct_size = sizeof(ck_backend),
    .abi_major = CK_ABI_MAJOR,
    .abi_minor = CK_ABI_MINOR,
    .name = "fast",
    .description = "An example with a plan, a layout and vector code",
    .features = FEATURES,
    .flags = CK_BACKEND_NOT_AUTOMATIC,
    .kernels = kernels,
    .kernel_count = 1,
};

const ck_backend* ckernel_backend(const ck_host* host) {
  (void)host;
  return &backend;
}
