trimtab_library(transport
  SOURCES arena.cpp channel.cpp cross_memory.cpp ipc.cpp node.cpp segment.cpp staging.cpp team.cpp
  PUBLIC trimtab_memory)
