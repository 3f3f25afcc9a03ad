#pragma once

#include <mpi.h>

#include <array>
#include <climits>

#include "api/open_mpi.hpp"
#include "core/text.hpp"
#include "datatype/layout.hpp"

namespace trimtab {

// Rewrites a count and a datatype as that many plain bytes, even past INT_MAX.
class AsBytes {
 public:
  AsBytes(const Layout& layout, int& count, MPI_Datatype& type)
      : AsBytes{static_cast<std::size_t>(count) * layout.bytes(), count, type} {}
  AsBytes(std::size_t bytes, int& count, MPI_Datatype& type) {
    count = static_cast<int>(bytes <= INT_MAX ? bytes : 1);
    type = bytes <= INT_MAX ? MPI_BYTE : make_large(bytes);
  }
  AsBytes(const AsBytes&) = delete;
  AsBytes& operator=(const AsBytes&) = delete;
  ~AsBytes() {
    if (large_ != MPI_DATATYPE_NULL) open_mpi().type_free(&large_);
  }

 private:
  MPI_Datatype make_large(std::size_t bytes) {
    std::array<MPI_Datatype, 2> types{MPI_DATATYPE_NULL, MPI_BYTE};
    check_mpi(PMPI_Type_contiguous(gibibyte, MPI_BYTE, types.data()));
    const std::array counts{static_cast<int>(bytes / gibibyte), static_cast<int>(bytes % gibibyte)};
    const std::array<MPI_Aint, 2> offsets{0, static_cast<MPI_Aint>(bytes - bytes % gibibyte)};
    check_mpi(PMPI_Type_create_struct(2, counts.data(), offsets.data(), types.data(), &large_));
    open_mpi().type_free(types.data());
    check_mpi(PMPI_Type_commit(&large_));
    return large_;
  }

  MPI_Datatype large_ = MPI_DATATYPE_NULL;
};

}  // namespace trimtab
