trimtab_test(preload_tests SOURCES preload_test.cpp LIBRARIES trimtab_launch trimtab_topology GTest::gmock)

# trimtab_plain_program(NAME SOURCE LIBRARIES..) builds a program for preload_tests to start.
function(trimtab_plain_program name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(preload_tests ${name})
endfunction()

trimtab_plain_program(host_scenarios host_scenarios.cpp trimtab_mpi)
trimtab_plain_program(linked_scenarios host_scenarios.cpp trimtab_mpi trimtab::trimtab)
add_library(counting_tool MODULE counting_tool.cpp)
target_link_libraries(counting_tool PRIVATE trimtab_mpi)
add_dependencies(preload_tests counting_tool trimtab trimtab_cli)

if(TARGET CUDA::cudart_static)
  trimtab_plain_program(cuda_scenarios cuda_scenarios.cpp trimtab_mpi CUDA::cudart_static)
endif()

# Through MPI's own wrapper, which knows the compiler that its modules were built for.
find_program(TRIMTAB_MPIFORT NAMES mpifort mpif90)
if(TRIMTAB_MPIFORT)
  execute_process(COMMAND ${TRIMTAB_MPIFORT} --version RESULT_VARIABLE no_compiler OUTPUT_QUIET ERROR_QUIET)
endif()
if(TRIMTAB_MPIFORT AND NOT no_compiler)
  set(binding 0)
  foreach(program fortran_mpif fortran_mpi fortran_mpi_f08)
    math(EXPR binding "${binding} + 1")
    add_custom_command(OUTPUT ${program}
      COMMAND ${CMAKE_COMMAND} -E env $<$<BOOL:$ENV{OMPI_FC}>:OMPI_FC=$ENV{OMPI_FC}>
              ${TRIMTAB_MPIFORT} -DBINDING=${binding} ${CMAKE_CURRENT_SOURCE_DIR}/allreduce.F90 -o ${program}
      DEPENDS allreduce.F90
      COMMAND_EXPAND_LISTS VERBATIM)
    add_custom_target(build_${program} DEPENDS ${program})
    add_dependencies(preload_tests build_${program})
  endforeach()
endif()
