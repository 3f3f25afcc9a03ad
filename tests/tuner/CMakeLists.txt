trimtab_test(tuner_test SOURCES fit_test.cpp messages_test.cpp search_test.cpp synthetic_machine.cpp LIBRARIES trimtab_tuner)
