find_package(GTest REQUIRED)
include(GoogleTest)

# trimtab_test(NAME SOURCES a.cpp .. LIBRARIES targets..) builds a GoogleTest program and registers each of its tests.
function(trimtab_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE
    TRIMTAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TRIMTAB_BINARY_DIR="${PROJECT_BINARY_DIR}")
  # Tests spend longer in the optimiser than they would gain from it.
  target_compile_options(${name} PRIVATE -O1)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
endfunction()

# trimtab_mpi_test(TARGET RANKS 2 3 .. [ARGUMENTS ..]) runs a program under mpirun at each rank count.
function(trimtab_mpi_test target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "RANKS;ARGUMENTS")
  foreach(ranks IN LISTS arg_RANKS)
    add_test(NAME ${target}.${ranks}_ranks
      COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none -n ${ranks}
              $<TARGET_FILE:${target}> ${arg_ARGUMENTS})
    set_tests_properties(${target}.${ranks}_ranks PROPERTIES TIMEOUT 300 PROCESSORS ${ranks})
  endforeach()
endfunction()
