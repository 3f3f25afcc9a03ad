trimtab_library(api
  SOURCES arguments.cpp communicators.cpp configuration.cpp datatypes.cpp library.cpp mpi_call.cpp native_call.cpp
          reductions.cpp runtime.cpp statistics.cpp world.cpp
  PUBLIC trimtab_coll trimtab_flatten trimtab_topology trimtab_mpi ${CMAKE_DL_LIBS})
