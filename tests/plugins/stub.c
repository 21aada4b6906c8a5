/* A backend that computes nothing. Each build defines a macro that says what is wrong with it. */
#include <ckernel/backend.h>

#ifdef UNTIDY
__attribute__((visibility("default"))) int started;
__attribute__((constructor)) static void start(void) { started = 1; }
#endif

#ifdef UNKNOWN_FEATURE
static void run(const ck_call* call) { (void)call; }
static const ck_dtype_set dtypes[] = {CK_DTYPE_BIT(CK_FP32), CK_DTYPE_BIT(CK_FP32), CK_DTYPE_BIT(CK_FP32)};
static const ck_kernel kernel = {.struct_size = sizeof kernel,
                                 .name = "add",
                                 .op = "add",
                                 .dtypes = dtypes,
                                 .arg_count = 3,
                                 .features = (ck_features)1 << 62,
                                 .run = run};
static const ck_kernel* const kernels[] = {&kernel};
#endif

#ifndef NO_ENTRY
const ck_backend* ckernel_backend(const ck_host* host) {
  static ck_backend table = {sizeof table, CK_ABI_MAJOR, CK_ABI_MINOR, "sound"};
  (void)host;
#ifdef OTHER_MAJOR
  table.abi_major = 99;
#endif
#ifdef MALFORMED
  table.kernel_count = 3;
#endif
#ifdef UNKNOWN_FEATURE
  table.kernels = kernels;
  table.kernel_count = 1;
#endif
  return &table;
}
#endif
