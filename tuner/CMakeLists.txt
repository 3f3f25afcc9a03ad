trimtab_library(review SOURCES review.cpp PUBLIC trimtab_coll)

trimtab_library(launch
  SOURCES launch.cpp process.cpp
  PUBLIC trimtab_core
  PRIVATE trimtab_topology)
