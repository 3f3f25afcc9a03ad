trimtab_script_tests(BenchGpuCalls verdicts_test.sh)
trimtab_script_tests(GpuPrograms programs_test.sh PROCESSORS 2 ENVIRONMENT TRIMTAB_BINARY_DIR=${PROJECT_BINARY_DIR})
if(NOT TRIMTAB_HAVE_CUDA)
  return()
endif()

add_library(simulated_cudart STATIC simulated_cudart.cpp simulated_jacobi_kernels.cpp)
target_include_directories(simulated_cudart PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(simulated_cudart PRIVATE trimtab_mpi CUDA::toolkit)

# The same objects, linked with the simulated GPU in place of CUDA and of libtrimtab.so.
foreach(program jacobi plain-messages plain-one-sided plain-streams)
  add_executable(simulated-${program} $<TARGET_OBJECTS:${program}>)
  set_target_properties(simulated-${program} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(simulated-${program} PRIVATE $<TARGET_FILE:trimtab_simulated> jacobi_solver simulated_cudart)
  add_dependencies(simulated-${program} trimtab_simulated)
endforeach()
