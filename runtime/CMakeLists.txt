add_subdirectory(core)
add_subdirectory(table)
add_subdirectory(topology)
