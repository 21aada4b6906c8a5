add_subdirectory(api)
add_subdirectory(http)
add_subdirectory(page)
add_subdirectory(service)

ckernel_program(ckserve SOURCES main.cpp LIBRARIES ckernel_service)
