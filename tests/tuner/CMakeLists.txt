trimtab_test(tuner_test SOURCES fit_test.cpp search_test.cpp synthetic_machine.cpp LIBRARIES trimtab_tuner)
set_target_properties(tuner_test PROPERTIES UNITY_BUILD ON)
