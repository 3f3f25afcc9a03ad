! One in-place allreduce and one broadcast, through the binding that BINDING selects.
program allreduce
#if BINDING == 3
  use mpi_f08
#elif BINDING == 2
  use mpi
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
  integer :: values(100), rank, ranks, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  values = 1
  call MPI_Allreduce(MPI_IN_PLACE, values, size(values), MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= MPI_SUCCESS .or. any(values /= ranks)) error stop 'wrong sum'
  values = rank
  call MPI_Bcast(values, size(values), MPI_INTEGER, 1, MPI_COMM_WORLD, error)
  if (any(values /= 1)) error stop 'wrong broadcast'
  call MPI_Finalize(error)
end program
