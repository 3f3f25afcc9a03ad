include(Testing)
add_subdirectory(scripts)
