/* A backend without kernels. Each build defines a macro that says what is wrong with it. */
#include <ckernel/backend.h>

#ifdef UNTIDY
__attribute__((visibility("default"))) int started;
__attribute__((constructor)) static void start(void) { started = 1; }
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
  return &table;
}
#endif
