set(programs "${PROJECT_BINARY_DIR}/bin")
add_test(NAME man_pages COMMAND python3 "${PROJECT_SOURCE_DIR}/tools/project/make_man_pages.py" --check "${programs}")
add_test(NAME completion COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/check_completion.sh" "${programs}")
add_test(NAME service COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/check_service.sh" "${programs}")
add_test(NAME wheel_licences COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/wheel_licences_test.py"
  $<TARGET_FILE:fmt::fmt> $<TARGET_FILE:TBB::tbb>)
set_tests_properties(service wheel_licences PROPERTIES SKIP_RETURN_CODE 77)

# The packages repeat the version.
file(STRINGS "${PROJECT_SOURCE_DIR}/packaging/debian/changelog" debian LIMIT_COUNT 1)
file(STRINGS "${PROJECT_SOURCE_DIR}/packaging/rpm/ckernel.spec" rpm REGEX "^Version:")
if(NOT debian MATCHES "\\(${PROJECT_VERSION}-" OR NOT rpm MATCHES " ${PROJECT_VERSION}$")
  message(SEND_ERROR "The version is ${PROJECT_VERSION}, but packaging/ says '${debian}' and '${rpm}'")
endif()
