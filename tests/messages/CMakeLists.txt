# A million calls take ten times as long beside ranks that spin, and overrun their limit.
trimtab_test(message_tests SOURCES conversations_test.cpp messages_test.cpp overlap_test.cpp
  LIBRARIES trimtab_launch trimtab_topology GTest::gmock LABEL messages ALONE AtScale.ManyCommunicators*)

add_library(scenario_objects OBJECT
  buffer.cpp errors.cpp gpu_memory.cpp harness.cpp matching.cpp modes.cpp requests.cpp shape.cpp surroundings.cpp
  transfers.cpp)
target_include_directories(scenario_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(scenario_objects PUBLIC trimtab_mpi Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(scenario_objects PUBLIC -O1)

add_executable(message_scenarios main.cpp)
target_link_libraries(message_scenarios PRIVATE scenario_objects)
add_library(trimtab_simulated MODULE simulated_gpu.cpp)
target_link_libraries(trimtab_simulated PRIVATE trimtab_pmpi trimtab_api trimtab_simulated_driver)
target_link_options(trimtab_simulated PRIVATE LINKER:--no-undefined LINKER:--undefined=trimtab_table_select)
add_dependencies(message_tests message_scenarios trimtab_simulated trimtab)

if(TARGET CUDA::cudart_static)
  add_executable(cuda_message_scenarios cuda_main.cpp)
  target_link_libraries(cuda_message_scenarios PRIVATE scenario_objects CUDA::cudart_static)
  add_library(trimtab_shimmed MODULE cuda_shims.cpp)
  target_include_directories(trimtab_shimmed SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(trimtab_shimmed PRIVATE trimtab_pmpi trimtab_api trimtab_driver)
  target_link_options(trimtab_shimmed PRIVATE LINKER:--no-undefined LINKER:--wrap=dlsym)
  # So that a program that links the library does not get both.
  target_link_options(trimtab_shimmed PRIVATE LINKER:-soname,$<TARGET_SONAME_FILE_NAME:trimtab>)
  add_dependencies(message_tests cuda_message_scenarios trimtab_shimmed)
endif()

trimtab_fortran_program(message_tests fortran_ring ring.F90)
