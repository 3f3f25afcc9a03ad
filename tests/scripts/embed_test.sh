#!/usr/bin/env bash
# shellcheck source=tests/scripts/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/harness.sh"

# write_project LINE.. writes a program that prints the embedded file "text", and a project that ends in these lines.
write_project() {
  write main.c '#include <stdio.h>' 'extern const char text[];' 'int main(void) { fputs(text, stdout); }'
  write CMakeLists.txt 'cmake_minimum_required(VERSION 3.22)' 'project(embedding C)' \
    "include(\"$root/cmake/BuildSettings.cmake\")" 'add_executable(show main.c)' "$@"
}

test_AChangedFileGetsPastACompilerCache() {
  have ccache || skip "no ccache"
  local text
  export CCACHE_DIR=$PWD/cache CCACHE_DEPEND=1
  write_project "trimtab_embed(show text \"$PWD/text\")"
  expect_status 0 cmake -S . -B build -DCMAKE_C_COMPILER_LAUNCHER=ccache
  for text in first second; do
    write text $text
    expect_status 0 cmake --build build
    expect_status 0 build/show
    expect_output "^$text\$"
  done
}

test_LinksInAProjectThatOptimisesAtLinkTime() {
  local option
  write text whole
  write_project 'add_library(texts STATIC)' "trimtab_embed(texts text \"$PWD/text\")" 'target_link_libraries(show texts)'
  for option in -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON -DCMAKE_C_FLAGS=-flto; do
    rm -rf build
    expect_status 0 cmake -S . -B build "$option"
    expect_status 0 cmake --build build
    expect_status 0 build/show
    expect_output '^whole$'
  done
}

# A whole build would take minutes. The last of the two options decides.
test_NoSourceOfTrimtabIsOptimisedAtLinkTime() {
  expect_status 0 cmake -S "$root" -B build -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON -DTRIMTAB_CUDA=OFF
  output=$(grep '"command":' build/compile_commands.json | sed -E 's/ -flto.* -fno-lto / OVERRIDDEN /')
  expect_output 'OVERRIDDEN .*out_of_memory.cpp'
  expect_no_output ' -flto'
}

"test_$1"
