// The entry point of every built-in backend, and the only code in them that runs before the host has
// checked the CPU. It is compiled without ISA flags and only hands over a constant table.
#include <ckernel/backend.h>

namespace ck {
extern const ck_backend backend_table;
}

const ck_backend* ckernel_backend(const ck_host* /*host*/) { return &ck::backend_table; }
