# ckernel::ckernel is the library with the C API. ckernel::abi is the headers alone, for a backend.
include("${CMAKE_CURRENT_LIST_DIR}/ckernelTargets.cmake")
# ckernel::compat has C-Kernel-Engine's functions. It may be packaged apart.
include("${CMAKE_CURRENT_LIST_DIR}/ckernelCompatTargets.cmake" OPTIONAL)
