trimtab_library(p2p
  SOURCES batcher.cpp coder.cpp direct.cpp endpoint.cpp managed.cpp pipeline.cpp rendezvous.cpp ring.cpp
  PUBLIC trimtab_datatype trimtab_transport)
