#include "api/library.hpp"
#include "api/open_mpi.hpp"
#include "pmpi/entry_point.hpp"

using trimtab::open_mpi;
namespace library = trimtab::library;

TRIMTAB_ENTRY_POINT(Init, (int* argc, char*** argv), (argc, argv)) {
  return library::start(open_mpi().init(argc, argv));
}

TRIMTAB_ENTRY_POINT(Init_thread, (int* argc, char*** argv, int required, int* provided),
                    (argc, argv, required, provided)) {
  return library::start(open_mpi().init_thread(argc, argv, required, provided));
}

TRIMTAB_ENTRY_POINT(Comm_free, (MPI_Comm * comm), (comm)) {
  return library::free_communicator(comm, open_mpi().comm_free);
}

TRIMTAB_ENTRY_POINT(Comm_disconnect, (MPI_Comm * comm), (comm)) {
  return library::free_communicator(comm, open_mpi().comm_disconnect);
}

TRIMTAB_ENTRY_POINT(Type_free, (MPI_Datatype * type), (type)) { return library::free_datatype(type); }

TRIMTAB_ENTRY_POINT(Op_free, (MPI_Op * op), (op)) { return library::free_operation(op); }
