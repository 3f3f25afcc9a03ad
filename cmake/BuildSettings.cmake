# Compiler settings shared by every target, and the helper that declares a folder's library.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O3)  # the including project's choice is left alone, but unoptimised collectives are of no use
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
get_directory_property(inherited_options COMPILE_OPTIONS)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${inherited_options}" MATCHES "-ffast-math|-Ofast")
  add_compile_options(-fno-fast-math)  # reductions are exact, whatever an including project allows itself
endif()
# Link-time optimisation sees neither the symbols of trimtab_embed nor the linker's use of the wrapped `new`.
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-fno-lto>)
if(TRIMTAB_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
if(CMAKE_UNITY_BUILD)
  # GCC takes the sources of a unit for headers, and then objects to the lambdas in their coroutines.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
if(TRIMTAB_SANITIZE)
  add_compile_options(-fsanitize=${TRIMTAB_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TRIMTAB_SANITIZE})
endif()

# trimtab_library(NAME SOURCES a.cpp .. [PUBLIC targets..] [PRIVATE targets..]) makes the static library trimtab_NAME.
# Headers of runtime/ are included as "core/error.hpp", all others from the root, as "bench/results/results.hpp".
function(trimtab_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(trimtab_${name} STATIC ${arg_SOURCES})
  target_include_directories(trimtab_${name} PUBLIC ${PROJECT_SOURCE_DIR}/runtime ${PROJECT_SOURCE_DIR})
  target_link_libraries(trimtab_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# trimtab_embed(TARGET SYMBOL FILE) links FILE's bytes, and a closing zero, into TARGET as `extern "C" const char SYMBOL[]`.
function(trimtab_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  set(writer ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed-source.cmake)
  add_custom_command(OUTPUT ${source} DEPENDS ${file} ${writer} VERBATIM
    COMMAND ${CMAKE_COMMAND} -Dsymbol=${symbol} -Dfile=${file} -Dsource=${source} -P ${writer})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
