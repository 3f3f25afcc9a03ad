add_library(mpi_test_objects OBJECT
  collectives_test.cpp device_codec_test.cpp device_test.cpp flatten_test.cpp job.cpp main.cpp reductions_test.cpp
  registry_test.cpp stopwatch_test.cpp)
target_link_libraries(mpi_test_objects PUBLIC trimtab_api trimtab_model)
target_compile_options(mpi_test_objects PRIVATE -O1)

# The same tests twice: on the simulated GPU, and on the real one or with its tests skipped.
add_executable(mpi_tests_simulated)
target_link_libraries(mpi_tests_simulated PRIVATE mpi_test_objects trimtab_api trimtab_simulated_driver)
add_executable(mpi_tests)
target_link_libraries(mpi_tests PRIVATE mpi_test_objects trimtab_api trimtab_driver)
if(TRIMTAB_HAVE_CUDA)
  target_sources(mpi_tests PRIVATE cuda_11_test.cpp cuda_stream_test.cpp)
  set_source_files_properties(cuda_11_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(mpi_tests PRIVATE GTest::gmock)
  target_include_directories(mpi_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(mpi_tests PRIVATE -O1)
endif()

set(quick --gtest_filter=-*PastTwoGibibytes*)
trimtab_mpi_test(mpi_tests_simulated RANKS 1 2 4 ARGUMENTS ${quick})
trimtab_mpi_test(mpi_tests_simulated RANKS 3 5 ARGUMENTS --threads ${quick})
trimtab_mpi_test(mpi_tests RANKS 2)
trimtab_mpi_test(mpi_tests RANKS 3 ARGUMENTS --threads ${quick})
