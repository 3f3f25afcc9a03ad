# These join the programs of tests/messages, whose harness, GPUs and libraries they share.
target_sources(scenario_objects PRIVATE
  arguments.cpp calls.cpp collective.cpp lifetimes.cpp mistakes.cpp model.cpp pending.cpp recipe.cpp)
target_sources(message_tests PRIVATE collectives_test.cpp)

add_test(NAME Exports.HoldEveryCollectiveAndEveryCallWithABuffer
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh $<TARGET_FILE:trimtab> ${CMAKE_C_COMPILER}
          "-I$<JOIN:$<TARGET_PROPERTY:MPI::MPI_C,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
  COMMAND_EXPAND_LISTS)

target_sources(message_tests PRIVATE components_test.cpp)
add_executable(offloaded_arithmetic offloaded_arithmetic.c)
target_link_libraries(offloaded_arithmetic PRIVATE trimtab_mpi)
add_dependencies(message_tests offloaded_arithmetic)

include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_symbol_exists(MPI_Alltoallw_init mpi.h TRIMTAB_HAVE_MPI_4_PERSISTENT)
trimtab_fortran_program(message_tests fortran_listed_counts listed_counts.F90
  $<$<NOT:$<BOOL:${TRIMTAB_HAVE_MPI_4_PERSISTENT}>>:-DEXTENSION>)
