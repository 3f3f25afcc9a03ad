// What a program does with streams and graphs apart from MPI, so that one scenario serves the simulated GPU and CUDA.
#pragma once

#include <cstddef>
#include <functional>

namespace trimtab::simulation {

class ProgramStreams {
 public:
  using Stream = void*;  // as MPIX_Stream_create takes it
  using Graph = void*;   // ready to be launched

  virtual ~ProgramStreams() = default;

  virtual Stream create() = 0;
  // The handle that names the calling thread's own stream. It too is given to destroy().
  virtual Stream per_thread() = 0;
  // Its work goes on.
  virtual void destroy(Stream stream) = 0;
  virtual void synchronize(Stream stream) = 0;
  virtual bool is_idle(Stream stream) = 0;

  // Between any kinds of memory.
  virtual void copy(Stream stream, std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  // A host callback. It may not use the GPU, and those of all streams may take turns on one thread.
  virtual void call(Stream stream, void (*function)(void*), void* argument) = 0;
  // Orders the stream's later work behind what `leader` has now. That draws it into the leader's capture.
  virtual void follow(Stream stream, Stream leader) = 0;

  virtual void begin_capture(Stream stream) = 0;
  // Null if the capture has been spoilt.
  virtual Graph end_capture(Stream stream) = 0;
  virtual std::size_t count_nodes(Graph graph) = 0;
  virtual void launch(Graph graph, Stream stream) = 0;
  // Its launches go on.
  virtual void destroy_graph(Graph graph) = 0;
};

// libtrimtab_simulated.so exports `simulated_streams`, which returns this between MPI_Init and MPI_Finalize.
class SimulatedProgramStreams : public ProgramStreams {
 public:
  // The function runs in the stream's order, and reaches the GPU's memory through backing().
  virtual void launch_kernel(Stream stream, std::function<void()> kernel) = 0;
  virtual std::byte* backing(const void* address, std::size_t bytes) = 0;
};

}  // namespace trimtab::simulation
