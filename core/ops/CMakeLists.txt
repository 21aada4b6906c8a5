ckernel_module(ops
  SOURCES *.cpp
  PUBLIC ckernel_ir)

# Each source file under builtin/ is the op of its name. The registry and the references go by this list.
ckernel_sources(names builtin/*.cpp)
list(TRANSFORM names REPLACE ".*/(.*)\\.cpp" "visit(\\1)")
list(JOIN names " " names)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/modules/ops/builtin_op_list.hpp"
  CONTENT "#pragma once\n#define CK_EACH_BUILTIN_OP(visit) @names@\n" @ONLY)
