# The first python3 on the path may be one without the distribution's packages.
function(has_test_modules result python)
  execute_process(COMMAND "${python}" -c "import cffi, numpy, pytest" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(CKERNEL_TEST_PYTHON python3 VALIDATOR has_test_modules)

add_test(NAME python COMMAND "${CKERNEL_TEST_PYTHON}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
# Python has no sanitizer's runtime for the library to call.
set_tests_properties(python PROPERTIES LABELS unsanitized TIMEOUT 600
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;CKERNEL_BUILD=${PROJECT_BINARY_DIR}")
