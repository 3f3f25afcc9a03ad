find_package(GTest REQUIRED)
include(GoogleTest)

# trimtab_test(NAME SOURCES a.cpp .. LIBRARIES targets.. [LABEL label] [SHARDS count] [ALONE filter]) builds a
# GoogleTest program and registers each of its tests, or, for a program with very many short ones, that many shares of
# them. The tests that the filter names run beside no other.
function(trimtab_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL;SHARDS;ALONE" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE
    TRIMTAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TRIMTAB_BINARY_DIR="${PROJECT_BINARY_DIR}")
  # Tests spend longer in the optimiser than they would gain from it.
  target_compile_options(${name} PRIVATE -O1)
  set(properties TIMEOUT 300)
  if(arg_LABEL)
    list(APPEND properties LABELS ${arg_LABEL})
  endif()
  if(arg_SHARDS)
    math(EXPR last "${arg_SHARDS} - 1")
    foreach(shard RANGE ${last})
      add_test(NAME ${name}.${shard} COMMAND ${name} --gtest_brief=1)
      set_tests_properties(${name}.${shard} PROPERTIES ${properties}
        ENVIRONMENT "GTEST_TOTAL_SHARDS=${arg_SHARDS};GTEST_SHARD_INDEX=${shard}")
    endforeach()
    return()
  endif()
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES ${properties})
  gtest_discover_tests(${name} TEST_FILTER -${arg_ALONE} ${discovery})
  if(arg_ALONE)
    gtest_discover_tests(${name} TEST_FILTER ${arg_ALONE} ${discovery} RUN_SERIAL TRUE)
  endif()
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

# Through MPI's own wrapper, which knows the compiler that its modules were built for.
find_program(TRIMTAB_MPIFORT NAMES mpifort mpif90)
if(TRIMTAB_MPIFORT)
  execute_process(COMMAND ${TRIMTAB_MPIFORT} --version RESULT_VARIABLE no_fortran_compiler OUTPUT_QUIET ERROR_QUIET)
endif()

# trimtab_fortran_program(TESTS NAME SOURCE [FLAG..]) builds a program for the target TESTS, if there is a compiler.
function(trimtab_fortran_program tests name source)
  if(NOT TRIMTAB_MPIFORT OR no_fortran_compiler)
    return()
  endif()
  add_custom_command(OUTPUT ${name}
    COMMAND ${CMAKE_COMMAND} -E env $<$<BOOL:$ENV{OMPI_FC}>:OMPI_FC=$ENV{OMPI_FC}>
            ${TRIMTAB_MPIFORT} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}
    DEPENDS ${source}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(build_${name} DEPENDS ${name})
  add_dependencies(${tests} build_${name})
endfunction()
