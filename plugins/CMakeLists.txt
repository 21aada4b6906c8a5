add_subdirectory(sdk)
add_subdirectory(conformance)
