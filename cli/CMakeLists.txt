add_executable(trimtab_cli
  algorithms.cpp
  check.cpp
  explain.cpp
  main.cpp
  merge.cpp
  run.cpp
  selection.cpp
)
target_link_libraries(trimtab_cli PRIVATE trimtab_launch trimtab_review trimtab_topology CLI11::CLI11)
set_target_properties(trimtab_cli PROPERTIES OUTPUT_NAME trimtab RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The parser runs once, and optimising it would double the time that this file takes to compile.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(trimtab_cli trimtab)
