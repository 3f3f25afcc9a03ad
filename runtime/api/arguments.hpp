#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "api/communicators.hpp"
#include "api/datatypes.hpp"
#include "api/holds.hpp"
#include "api/mpi_call.hpp"
#include "api/reductions.hpp"
#include "coll/request.hpp"

namespace trimtab {

// The process's datatypes, and the handles that calls are using.
struct Handles {
  explicit Handles(MPI_Comm quiet_comm);

  Datatypes datatypes;
  Holds<MPI_Datatype> type_holds;
  Holds<MPI_Op> op_holds;
  Holds<MPI_Comm> comm_holds;
};

// Reads an MPI call into a Request. It looks at no argument that MPI ignores on this rank, and never communicates.
class Arguments {
 public:
  enum class Form : std::uint8_t {
    regular,
    empty,      // no rank has anything to move
    irregular,  // only Open MPI's collective will do, after staging
    as_is,      // Open MPI gets it unchanged: to report the error, or because this rank takes no part
  };

  Arguments(const MpiCall& call, const Communicator& comm, Handles& handles, const Resources& resources);

  [[nodiscard]] Form form() const { return form_; }
  Request& request() { return request_; }

 private:
  Form read();
  Form read_bcast();
  Form read_reduction();
  Form read_exchange();
  const Datatype* find_type(MPI_Datatype type);
  bool describe(Buffer& buffer, const void* base, std::size_t count, const Datatype& type) const;

  const MpiCall& call_;
  const Communicator& comm_;
  Handles& handles_;
  const Resources& resources_;
  std::array<std::optional<Holds<MPI_Datatype>::Hold>, 2> type_holds_;
  std::optional<Holds<MPI_Op>::Hold> op_hold_;
  std::optional<MpiReduction> reduction_;
  Request request_;
  Form form_;
};

}  // namespace trimtab
