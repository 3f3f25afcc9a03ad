find_package(MPI REQUIRED COMPONENTS C)
# MPI's C interface alone: the CXX component would link the removed C++ bindings.
add_library(trimtab_mpi INTERFACE)
target_link_libraries(trimtab_mpi INTERFACE MPI::MPI_C)
target_compile_definitions(trimtab_mpi INTERFACE OMPI_SKIP_MPICXX)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(benchmark REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.1)

# Only nvcc and cuda.h are needed: kernels are embedded as machine code and the driver is loaded at run time.
set(TRIMTAB_HAVE_CUDA OFF)
if(TRIMTAB_CUDA)
  find_package(CUDAToolkit 11.4 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(TRIMTAB_HAVE_CUDA ON)
  endif()
endif()
message(STATUS "trimtab: CUDA support is ${TRIMTAB_HAVE_CUDA}")
