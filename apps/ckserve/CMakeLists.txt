add_subdirectory(api)
add_subdirectory(page)
