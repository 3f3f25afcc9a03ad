trimtab_library(datatype SOURCES buffer.cpp layout.cpp region.cpp staged.cpp PUBLIC trimtab_memory)

# Apart, so that the algorithms link no MPI.
trimtab_library(flatten SOURCES flatten.cpp PUBLIC trimtab_datatype trimtab_mpi)
