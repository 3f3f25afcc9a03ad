trimtab_library(coll
  SOURCES chunks.cpp cma.cpp eager.cpp execution.cpp gather_release.cpp inline.cpp ipc_kernels.cpp operands.cpp
          policy.cpp registry.cpp slices.cpp
  PUBLIC trimtab_datatype trimtab_p2p trimtab_table trimtab_transport)
