trimtab_test(table_test
  SOURCES read_test.cpp selector_test.cpp write_test.cpp
  LIBRARIES trimtab_table)
