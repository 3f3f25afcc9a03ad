#include "api/hints.hpp"
#include "api/library.hpp"
#include "api/open_mpi.hpp"
#include "core/mvapich.hpp"
#include "pmpi/entry_point.hpp"

using trimtab::Form;
using trimtab::open_mpi;
namespace hints = trimtab::hints;
namespace library = trimtab::library;

namespace {

// Programs read it before MPI_Init, and so do the wrapper scripts that this is preloaded into.
[[gnu::constructor]] void on_loading() { trimtab::provide_local_rank(); }

}  // namespace

TRIMTAB_ENTRY_POINT(Init, (int* argc, char*** argv), (argc, argv)) {
  trimtab::require_own_mpi(__builtin_return_address(0));
  int provided = MPI_THREAD_SINGLE;
  return library::start(library::prepare() ? open_mpi().init_thread(argc, argv, MPI_THREAD_MULTIPLE, &provided)
                                           : open_mpi().init(argc, argv));
}

TRIMTAB_ENTRY_POINT(Init_thread, (int* argc, char*** argv, int required, int* provided),
                    (argc, argv, required, provided)) {
  trimtab::require_own_mpi(__builtin_return_address(0));
  const int level = library::prepare() ? MPI_THREAD_MULTIPLE : required;
  return library::start(open_mpi().init_thread(argc, argv, level, provided));
}

TRIMTAB_ENTRY_POINT(Finalize, (), ()) { return library::finish(); }

// Open MPI's own call, which is looked up once.
#define TRIMTAB_CALL_NEXT(name, arguments)               \
  ([&] {                                                 \
    static auto* const next = TRIMTAB_NEXT(PMPI_##name); \
    return next arguments;                               \
  }())

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRIMTAB_CREATION(name, parent, parameters, arguments)                         \
  TRIMTAB_ENTRY_POINT(name, parameters, arguments) {                                  \
    return library::after_creating(TRIMTAB_CALL_NEXT(name, arguments), parent, made); \
  }
#define TRIMTAB_TAGGED_CREATION(name, parent, parameters, arguments)                  \
  TRIMTAB_ENTRY_POINT(name, parameters, arguments) {                                  \
    library::before_messages_of_open_mpis();                                          \
    return library::after_creating(TRIMTAB_CALL_NEXT(name, arguments), parent, made); \
  }
#define TRIMTAB_HINTED_CREATION(name, parameters, arguments)                                    \
  TRIMTAB_ENTRY_POINT(name, parameters, arguments) {                                            \
    const int status = library::after_creating(TRIMTAB_CALL_NEXT(name, arguments), comm, made); \
    return hints::take_at_creation(status, comm, info, made, hints::Callers::all);              \
  }
#define TRIMTAB_CONNECTION(name, parameters, arguments)                         \
  TRIMTAB_ENTRY_POINT(name, parameters, arguments) {                            \
    return library::after_connecting(TRIMTAB_CALL_NEXT(name, arguments), made); \
  }
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between versions of mpi.h
TRIMTAB_ENTRY_POINT(Comm_dup, (MPI_Comm comm, MPI_Comm* made), (comm, made)) {
  library::before_duplicating(comm, Form::blocking);
  const int status = library::after_creating(TRIMTAB_CALL_NEXT(Comm_dup, (comm, made)), comm, made);
  return library::pass_streams_on(status, comm, made);
}

TRIMTAB_ENTRY_POINT(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm* made), (comm, info, made)) {
  library::before_duplicating(comm, Form::blocking);
  const int status = library::after_creating(TRIMTAB_CALL_NEXT(Comm_dup_with_info, (comm, info, made)), comm, made);
  const int hinted = hints::take_at_creation(status, comm, info, made, hints::Callers::maybe_some);
  return library::pass_streams_on(hinted, comm, made);
}

TRIMTAB_ENTRY_POINT(Comm_idup, (MPI_Comm comm, MPI_Comm* made, MPI_Request* request), (comm, made, request)) {
  library::before_duplicating(comm, Form::nonblocking);
  return library::after_duplicating_later(TRIMTAB_CALL_NEXT(Comm_idup, (comm, made, request)), comm, made);
}

#if OMPI_MAJOR_VERSION >= 5
TRIMTAB_ENTRY_POINT(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm* made, MPI_Request* request),
                    (comm, info, made, request)) {
  library::before_duplicating(comm, Form::nonblocking);
  const int status = TRIMTAB_CALL_NEXT(Comm_idup_with_info, (comm, info, made, request));
  return hints::pass_over(library::after_duplicating_later(status, comm, made), comm, info);
}
#endif

TRIMTAB_CREATION(Comm_split, comm, (MPI_Comm comm, int color, int key, MPI_Comm* made), (comm, color, key, made))
TRIMTAB_HINTED_CREATION(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* made),
                        (comm, type, key, info, made))
TRIMTAB_CREATION(Comm_create, comm, (MPI_Comm comm, MPI_Group group, MPI_Comm* made), (comm, group, made))
TRIMTAB_TAGGED_CREATION(Comm_create_group, comm, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* made),
                        (comm, group, tag, made))
TRIMTAB_CREATION(Cart_create, comm,
                 (MPI_Comm comm, int count, const int* sizes, const int* periods, int reorder, MPI_Comm* made),
                 (comm, count, sizes, periods, reorder, made))
TRIMTAB_CREATION(Cart_sub, comm, (MPI_Comm comm, const int* kept, MPI_Comm* made), (comm, kept, made))
TRIMTAB_CREATION(Graph_create, comm,
                 (MPI_Comm comm, int count, const int* index, const int* edges, int reorder, MPI_Comm* made),
                 (comm, count, index, edges, reorder, made))
TRIMTAB_HINTED_CREATION(Dist_graph_create,
                        (MPI_Comm comm, int count, const int* nodes, const int* degrees, const int* targets,
                         const int* weights, MPI_Info info, int reorder, MPI_Comm* made),
                        (comm, count, nodes, degrees, targets, weights, info, reorder, made))
TRIMTAB_HINTED_CREATION(Dist_graph_create_adjacent,
                        (MPI_Comm comm, int in, const int* sources, const int* in_weights, int out, const int* targets,
                         const int* out_weights, MPI_Info info, int reorder, MPI_Comm* made),
                        (comm, in, sources, in_weights, out, targets, out_weights, info, reorder, made))
TRIMTAB_TAGGED_CREATION(Intercomm_create, MPI_COMM_NULL,
                        (MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader, int tag, MPI_Comm* made),
                        (comm, leader, bridge, remote_leader, tag, made))
TRIMTAB_CREATION(Intercomm_merge, MPI_COMM_NULL, (MPI_Comm comm, int high, MPI_Comm* made), (comm, high, made))

TRIMTAB_CONNECTION(Comm_accept, (const char* port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* made),
                   (port, info, root, comm, made))
TRIMTAB_CONNECTION(Comm_connect, (const char* port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* made),
                   (port, info, root, comm, made))
TRIMTAB_CONNECTION(Comm_join, (int socket, MPI_Comm* made), (socket, made))
TRIMTAB_CONNECTION(Comm_spawn,
                   (const char* command, char** words, int count, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm* made, int* errors),
                   (command, words, count, info, root, comm, made, errors))
TRIMTAB_CONNECTION(Comm_spawn_multiple,
                   (int programs, char** commands, char*** words, const int* counts, const MPI_Info* infos, int root,
                    MPI_Comm comm, MPI_Comm* made, int* errors),
                   (programs, commands, words, counts, infos, root, comm, made, errors))
#if OMPI_MAJOR_VERSION >= 5
TRIMTAB_CONNECTION(Comm_create_from_group,
                   (MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm* made),
                   (group, tag, info, handler, made))
TRIMTAB_CONNECTION(Intercomm_create_from_groups,
                   (MPI_Group group, int leader, MPI_Group remote_group, int remote_leader, const char* tag,
                    MPI_Info info, MPI_Errhandler handler, MPI_Comm* made),
                   (group, leader, remote_group, remote_leader, tag, info, handler, made))
#endif

TRIMTAB_ENTRY_POINT(Comm_set_info, (MPI_Comm comm, MPI_Info info), (comm, info)) {
  return hints::take(TRIMTAB_CALL_NEXT(Comm_set_info, (comm, info)), comm, info);
}

TRIMTAB_ENTRY_POINT(Comm_get_info, (MPI_Comm comm, MPI_Info* info), (comm, info)) {
  return hints::report(TRIMTAB_CALL_NEXT(Comm_get_info, (comm, info)), comm, info);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

TRIMTAB_ENTRY_POINT(Comm_free, (MPI_Comm * comm), (comm)) { return library::free_communicator(comm); }

TRIMTAB_ENTRY_POINT(Comm_disconnect, (MPI_Comm * comm), (comm)) { return library::disconnect_communicator(comm); }

TRIMTAB_ENTRY_POINT(Type_free, (MPI_Datatype * type), (type)) { return library::free_datatype(type); }

TRIMTAB_ENTRY_POINT(Op_free, (MPI_Op * op), (op)) { return library::free_operation(op); }
