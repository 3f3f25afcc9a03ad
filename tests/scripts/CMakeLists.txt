# Each function named test_BEHAVIOUR in FILE becomes the test SUITE.BEHAVIOUR.
function(trimtab_script_tests suite file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} definitions REGEX "^test_[A-Za-z]+\\(\\) {$")
  foreach(definition IN LISTS definitions)
    string(REGEX REPLACE "^test_([A-Za-z]+).*" "\\1" behaviour "${definition}")
    add_test(NAME ${suite}.${behaviour} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${behaviour})
    set_tests_properties(${suite}.${behaviour} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
  endforeach()
endfunction()

trimtab_script_tests(CheckIncludes check_includes_test.sh)
trimtab_script_tests(Dependencies dependencies_test.sh)
trimtab_script_tests(Lint lint_test.sh)
