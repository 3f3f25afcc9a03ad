trimtab_library(topology
  SOURCES machine.cpp
  PUBLIC trimtab_table
  PRIVATE PkgConfig::hwloc)
