trimtab_library(p2p
  SOURCES coder.cpp direct.cpp endpoint.cpp launcher.cpp managed.cpp pipeline.cpp rendezvous.cpp ring.cpp
  PUBLIC trimtab_datatype trimtab_transport)
