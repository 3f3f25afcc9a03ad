trimtab_library(api
  SOURCES arguments.cpp backstops.cpp blocking_collective.cpp communicators.cpp configuration.cpp datatypes.cpp
          deferred_collective.cpp engine.cpp library.cpp mpi_call.cpp native_call.cpp
          reductions.cpp requests.cpp routines.cpp runtime.cpp sites.cpp statistics.cpp venue.cpp world.cpp
          point_to_point.cpp p2p/arrivals.cpp p2p/exchange.cpp p2p/local_calls.cpp p2p/message.cpp p2p/mpi_wire.cpp
          p2p/office.cpp p2p/receiving.cpp p2p/sending.cpp errors.cpp files.cpp
          counters.cpp hints.cpp steering.cpp tools/categories.cpp tools/control.cpp tools/performance.cpp
          component_log.cpp components.cpp fortran_requests.cpp mpi_offload.cpp
          profiler/completion.cpp profiler/conclusions.cpp profiler/descriptions.cpp profiler/observer.cpp profiler/post.cpp profiler/profiler.cpp
          profiler/report.cpp profiler/watches.cpp
  PUBLIC trimtab_coll trimtab_flatten trimtab_profile trimtab_question trimtab_topology trimtab_mpi ${CMAKE_DL_LIBS})

# A test links its own in place of this one.
set_source_files_properties(mpi_call.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

target_sources(trimtab_api PRIVATE
  one_sided.cpp rma/access_reader.cpp rma/calls.cpp rma/creation.cpp rma/failures.cpp rma/host_window.cpp
  rma/own_window.cpp)
target_link_libraries(trimtab_api PUBLIC trimtab_rma)

target_sources(trimtab_api PRIVATE
  stream/channel.cpp stream/depot.cpp stream/enqueuing.cpp stream/host_collective.cpp stream/memory.cpp
  stream/message_errand.cpp stream/progress.cpp stream/queue.cpp stream/selection.cpp stream/stand_in.cpp
  stream/streams.cpp stream/users.cpp stream/vouchers.cpp stream/window.cpp stream/window_collective.cpp)
