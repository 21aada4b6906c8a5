# Fails unless LIBRARY has a versioned name, and exports the functions of ckernel.h and nothing else.
execute_process(COMMAND "${READELF}" --dynamic "${LIBRARY}" OUTPUT_VARIABLE tags COMMAND_ERROR_IS_FATAL ANY)
if(NOT tags MATCHES "\\(SONAME\\)[^\n]*\\[libckernel\\.so\\.1\\]")
  message(SEND_ERROR "the SONAME is not libckernel.so.1:\n${tags}")
endif()

file(STRINGS "${INCLUDE}/ckernel/ckernel.h" declarations REGEX "^[a-z].* ck_[a-z_]+\\(")
string(REGEX MATCHALL "ck_[a-z_]+\\(" declared "${declarations}")
list(TRANSFORM declared REPLACE "\\(" "")
list(SORT declared)

execute_process(COMMAND "${NM}" --dynamic --defined-only --format=just-symbols "${LIBRARY}"
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${symbols}")
list(FILTER exported EXCLUDE REGEX "^CKERNEL_1\\.[0-9]+(@|$)")
list(TRANSFORM exported REPLACE "@@CKERNEL_1\\.[0-9]+$" "")
list(SORT exported)

if(NOT exported STREQUAL declared OR NOT symbols MATCHES "ck_version@@CKERNEL_1.0")
  message(SEND_ERROR "declared: ${declared}\nexported: ${symbols}")
endif()
