! Passes a small and a large array round a ring, each behind a probe.
program ring
  use mpi
  implicit none
  integer, asynchronous :: outgoing(100000)
  integer :: incoming(100000), status(MPI_STATUS_SIZE)
  integer :: rank, ranks, behind, length, probed, received, request, at, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  behind = modulo(rank - 1, ranks)
  do length = 10, size(outgoing), size(outgoing) - 10
    outgoing = [(at + length + rank, at = 1, size(outgoing))]
    call MPI_Isend(outgoing, length, MPI_INTEGER, modulo(rank + 1, ranks), 5, MPI_COMM_WORLD, request, error)
    call MPI_Probe(behind, MPI_ANY_TAG, MPI_COMM_WORLD, status, error)
    call MPI_Get_count(status, MPI_INTEGER, probed, error)
    call MPI_Recv(incoming, size(incoming), MPI_INTEGER, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, status, error)
    call MPI_Get_count(status, MPI_INTEGER, received, error)
    if (probed /= length .or. received /= length .or. status(MPI_SOURCE) /= behind) error stop 'wrong status'
    if (any(incoming(:length) /= [(at + length + behind, at = 1, length)])) error stop 'wrong data'
    call MPI_Wait(request, status, error)
    if (error /= MPI_SUCCESS .or. request /= MPI_REQUEST_NULL) error stop 'wrong request'
  end do
  call MPI_Finalize(error)
end program
