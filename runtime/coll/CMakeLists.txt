trimtab_library(coll
  SOURCES agreement.cpp block_list.cpp check.cpp consultation.cpp execution.cpp failure_notices.cpp group.cpp head_start.cpp operands.cpp policy.cpp
          prediction.cpp protocol_entries.cpp registry.cpp
          chain.cpp chunks.cpp cma.cpp eager.cpp gather_release.cpp inline.cpp ipc_blocks.cpp ipc_kernels.cpp node_entries.cpp slices.cpp
          streams.cpp
          flat/bruck.cpp flat/courier.cpp flat/doubling.cpp flat/entries.cpp flat/knomial.cpp flat/mesh.cpp
          flat/pairwise.cpp flat/piece_coder.cpp flat/pipelined.cpp flat/rabenseifner.cpp flat/ring.cpp
          flat/scatter_allgather.cpp flat/windowed.cpp flat/workspace.cpp
          nccl.cpp nccl_handshakes.cpp nccl_steps.cpp
          hierarchy/aggregated.cpp hierarchy/hierarchy.cpp hierarchy/leader.cpp hierarchy/leader_blocks.cpp
          hierarchy/lineup.cpp hierarchy/phases.cpp hierarchy/pipeline.cpp hierarchy/rails.cpp
          offload.cpp one_sided_entries.cpp
          stream_entries.cpp
  PUBLIC trimtab_datatype trimtab_p2p trimtab_table trimtab_transport)
