cmake_minimum_required(VERSION 3.22)
project(trimtab VERSION 0.1.0 LANGUAGES C CXX)

option(TRIMTAB_CUDA "Build the CUDA device when the toolkit is found" ON)
option(TRIMTAB_TESTS "Build the tests" OFF)
option(TRIMTAB_WERROR "Treat compiler warnings as errors" OFF)
set(TRIMTAB_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(BuildSettings)
include(Dependencies)

add_subdirectory(examples)
add_subdirectory(runtime)
add_subdirectory(bench)
add_subdirectory(tuner)
add_subdirectory(cli)

if(TRIMTAB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
