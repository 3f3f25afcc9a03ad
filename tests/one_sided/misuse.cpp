// The error classes of windows that trimtab serves. After each error the window still works.
#include "tests/one_sided/window.hpp"

#define EXPECT_ERROR(error_class, call) expect_error(error_class, [&] { return call; })

namespace scenario {
namespace {

void expect_it_works(const TestWindow& window) {
  window.expect(Bytes(64));
  meet();
  const Buffer source{Kind::device, noise(64, rank())};
  const int to = next_rank();
  window.ring_epoch(
      Closing::fence,
      [&](MPI_Request*) { MPI_Put(source.data(), 64, MPI_BYTE, to, window.place(to), 64, MPI_BYTE, window); }, [] {});
  window.expect(noise(64, previous_rank()));
}

void accesses_outside_the_window() {
  for (const Flavour flavour : all_flavours) {
    const TestWindow window{Kind::device, 64, flavour};
    const Buffer own{Kind::device, 128};
    const Shape wide = placed_leaves(MPI_INT, {0, 16}, 17);
    MPI_Win_lock_all(0, window);
    for (const int to : {next_rank(), rank()}) {
      const MPI_Aint start = window.place(to);
      MPI_Request request = nullptr;
      EXPECT_ERROR(MPI_ERR_RMA_RANGE, MPI_Put(own.data(), 65, MPI_BYTE, to, start, 65, MPI_BYTE, window));
      EXPECT_ERROR(MPI_ERR_RMA_RANGE, MPI_Put(own.data(), 2, MPI_INT, to, start, 1, wide.type, window));
      EXPECT_ERROR(MPI_ERR_RMA_RANGE, MPI_Rget(own.data(), 1, MPI_INT, to, start + 61, 1, MPI_INT, window, &request));
      CHECK(request == MPI_REQUEST_NULL);
      EXPECT_ERROR(MPI_ERR_RMA_RANGE,
                   MPI_Fetch_and_op(own.data(), own.data() + 4, MPI_INT, to, start + 64, MPI_SUM, window));
      EXPECT_ERROR(MPI_ERR_RMA_RANGE, MPI_Get(own.data(), 1, MPI_INT, to, ~0ULL >> 1U, 1, MPI_INT, window));
      EXPECT_ERROR(flavour == Flavour::dynamic ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP,
                   MPI_Get(own.data(), 1, MPI_INT, to, start - 1, 1, MPI_INT, window));
    }
    MPI_Win_unlock_all(window);
    expect_it_works(window);
  }
}

void calls_outside_their_epochs() {
  TestWindow window{Kind::device, 64};
  const int zero = 0;
  const int to = next_rank();
  int flag = 0;
  const auto put = [&](int target) { return MPI_Put(&zero, 1, MPI_INT, target, 0, 1, MPI_INT, window); };
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, put(to));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_unlock(to, window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_flush(to, window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_flush_local_all(window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_complete(window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_wait(window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_test(window, &flag));

  MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window);
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, put(rank()));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_start(MPI_GROUP_EMPTY, 0, window));
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_free(&window.handle));
  MPI_Win_unlock(to, window);

  MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, put(to));
  MPI_Win_complete(window);

  MPI_Win_fence(0, window);
  put(to);
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, window));
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  EXPECT_ERROR(MPI_ERR_RMA_SYNC, put(to));
  expect_it_works(window);
}

void bad_arguments_of_accesses() {
  const TestWindow window{Kind::device, 64};
  const Buffer buffer{Kind::device, 64};
  std::byte* const own = buffer.data();
  const int to = next_rank();
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  MPI_Datatype mixed = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, std::array{1, 1}.data(), std::array<MPI_Aint, 2>{0, 4}.data(),
                         std::array{MPI_INT, MPI_FLOAT}.data(), &mixed);
  MPI_Type_commit(&mixed);
  MPI_Op custom = MPI_OP_NULL;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &custom);

  EXPECT_ERROR(MPI_ERR_LOCKTYPE, MPI_Win_lock(-7, to, 0, window));
  EXPECT_ERROR(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, size(), 0, window));
  EXPECT_ERROR(MPI_ERR_ASSERT, MPI_Win_fence(MPI_MODE_NOCHECK, window));
  EXPECT_ERROR(MPI_ERR_GROUP, MPI_Win_post(MPI_GROUP_NULL, 0, window));
  EXPECT_ERROR(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(window, own, 8));
  MPI_Win_lock_all(0, window);
  EXPECT_ERROR(MPI_ERR_RANK, MPI_Put(own, 1, MPI_INT, size(), 0, 1, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_COUNT, MPI_Put(own, -1, MPI_INT, to, 0, 1, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_BUFFER, MPI_Put(nullptr, 1, MPI_INT, to, 0, 1, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_TYPE, MPI_Put(own, 1, MPI_DATATYPE_NULL, to, 0, 1, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_TYPE, MPI_Get(own, 2, MPI_INT, to, 0, 1, uncommitted, window));
  EXPECT_ERROR(MPI_ERR_TRUNCATE, MPI_Put(own, 2, MPI_INT, to, 0, 1, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_TRUNCATE, MPI_Get(own, 1, MPI_INT, to, 0, 2, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_REQUEST, MPI_Rput(own, 1, MPI_INT, to, 0, 1, MPI_INT, window, nullptr));
  EXPECT_ERROR(MPI_ERR_TYPE, MPI_Accumulate(own, 1, MPI_INT, to, 0, 1, MPI_FLOAT, MPI_SUM, window));
  EXPECT_ERROR(MPI_ERR_TYPE, MPI_Accumulate(own, 1, mixed, to, 0, 1, mixed, MPI_SUM, window));
  EXPECT_ERROR(MPI_ERR_TYPE, MPI_Fetch_and_op(own, own + 8, mixed, to, 0, MPI_REPLACE, window));
  EXPECT_ERROR(MPI_ERR_TYPE, MPI_Compare_and_swap(own, own + 16, own + 32, MPI_C_DOUBLE_COMPLEX, to, 0, window));
  for (MPI_Op op : {custom, MPI_NO_OP, MPI_OP_NULL, MPI_BAND}) {
    EXPECT_ERROR(MPI_ERR_OP, MPI_Accumulate(own, 1, MPI_FLOAT, to, 0, 1, MPI_FLOAT, op, window));
  }
  MPI_Win_unlock_all(window);
  MPI_Op_free(&custom);
  MPI_Type_free(&mixed);
  MPI_Type_free(&uncommitted);
  expect_it_works(window);
}

void gpu_buffers_that_do_not_fit_a_host_window() {
  const TestWindow window{Kind::host, 64};
  Buffer own{Kind::device, 8};
  MPI_Win_lock_all(0, window);
  EXPECT_ERROR(MPI_ERR_TRUNCATE, MPI_Get(own.data(), 2, MPI_INT, next_rank(), 0, 3, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_RANK, MPI_Get(own.data(), 2, MPI_INT, size(), 0, 2, MPI_INT, window));
  EXPECT_ERROR(MPI_ERR_RMA_RANGE, MPI_Get(own.data(), 2, MPI_INT, next_rank(), 60, 2, MPI_INT, window));
  MPI_Win_unlock_all(window);
  own.expect_unchanged();
  expect_it_works(window);
}

// An origin on another node hears of a detach only from its target, and so at the flush.
void bad_attachments() {
  const TestWindow window{Kind::device, 64, Flavour::dynamic};
  std::byte* const base = window.block().data();
  EXPECT_ERROR(MPI_ERR_RMA_ATTACH, MPI_Win_attach(window, base + 8, 8));
  EXPECT_ERROR(MPI_ERR_BASE, MPI_Win_detach(window, base + 8));
  EXPECT_ERROR(MPI_ERR_SIZE, MPI_Win_attach(window, base, -1));
  const Bytes zeros(64);
  const int to = next_rank();
  const auto put_and_flush = [&] {
    const int status = MPI_Put(zeros.data(), 64, MPI_BYTE, to, window.place(to), 64, MPI_BYTE, window);
    return status != MPI_SUCCESS ? status : MPI_Win_flush(to, window);
  };
  MPI_Win_lock_all(0, window);
  put_and_flush();
  meet();
  MPI_Win_detach(window, base);
  meet();
  expect_error(MPI_ERR_RMA_RANGE, put_and_flush);
  MPI_Win_unlock_all(window);
  meet();
  MPI_Win_attach(window, base, 64);
  expect_it_works(window);
}

void one_ranks_mistake_fails_the_creation_on_all() {
  const Allotment block{Kind::device, 64};
  ExpectedErrors errors;
  MPI_Win window = nullptr;
  void* base = nullptr;
  const auto allocate = [&](const char* kind, const char* others, MPI_Aint bytes, auto function) {
    MPI_Info info = hint("trimtab_memory", rank() == 1 ? kind : others);
    const int status = function(rank() == 1 ? bytes : 8, 1, info, MPI_COMM_WORLD, static_cast<void*>(&base), &window);
    MPI_Info_free(&info);
    return status;
  };
  errors.expect(allocate("devcie", "host", 8, MPI_Win_allocate), MPI_ERR_INFO_VALUE, MPI_COMM_WORLD);
  errors.expect(allocate("host", "device", 1L << 62U, MPI_Win_allocate), MPI_ERR_NO_MEM, MPI_COMM_WORLD);
  errors.expect(allocate("device", "host", 8, MPI_Win_allocate_shared), MPI_ERR_INFO_VALUE, MPI_COMM_WORLD);
  errors.expect(MPI_Win_create(block.data(), rank() == 1 ? 1L << 40U : 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window),
                MPI_ERR_SIZE, MPI_COMM_WORLD);
  CHECK(window == MPI_WIN_NULL);
  errors.expect(MPI_Win_create(block.data(), 64, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &window), MPI_ERR_DISP,
                MPI_COMM_WORLD);
}

void a_dynamic_window_may_assert_host_memory() {
  MPI_Info info = hint("mpi_assert_memory_alloc_kinds", "system,mpi");
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &window);
  MPI_Info_free(&info);
  watch_errors(window);
  const Allotment on_gpu{Kind::device, 8};
  const Allotment on_host{Kind::host, 8};
  if (open_mpi_makes_windows()) EXPECT_ERROR(MPI_ERR_RMA_ATTACH, MPI_Win_attach(window, on_gpu.data(), 8));
  MPI_Win_attach(window, on_host.data(), 8);
  MPI_Win_detach(window, on_host.data());
  MPI_Win_free(&window);
}

// For a job that forces put=ipc.
void a_forced_protocol_is_refused() {
  for (const Kind kind : {Kind::managed, Kind::host}) {
    const TestWindow window{kind, 8};
    const int one = 1;
    MPI_Win_fence(0, window);
    EXPECT_ERROR(MPI_ERR_UNSUPPORTED_OPERATION, MPI_Put(&one, 1, MPI_INT, next_rank(), 0, 1, MPI_INT, window));
    MPI_Win_fence(0, window);
    window.expect(Bytes(8));
  }
}

// For the simulated GPU, and the job's end.
void a_failing_gpu_fails_accesses_and_ends_their_epochs() {
  const TestWindow window{Kind::managed, 8};
  const Buffer source{Kind::device, 8};
  const int one = 1;
  const int last = size() - 1;
  if (rank() == last) REQUIRE(gpu()->inject("work"));
  MPI_Win_fence(0, window);
  if (rank() == 0) MPI_Put(&one, 1, MPI_INT, last, 0, 1, MPI_INT, window);
  if (rank() == last) MPI_Put(source.data(), 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  if (rank() == 0 || rank() == last) {
    EXPECT_ERROR(MPI_ERR_OTHER, MPI_Win_fence(0, window));
  } else {
    MPI_Win_fence(0, window);
  }
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, window);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Raccumulate(&one, 1, MPI_INT, last, 0, 1, MPI_INT, MPI_SUM, window, &request);
  EXPECT_ERROR(MPI_ERR_OTHER, MPI_Wait(&request, MPI_STATUS_IGNORE));
  MPI_Win_unlock(last, window);
}

}  // namespace

std::vector<Group> window_misuse_groups() {
  return {{"window_misuse",
           {SCENARIO(accesses_outside_the_window), SCENARIO(calls_outside_their_epochs),
            SCENARIO(bad_arguments_of_accesses), SCENARIO(bad_attachments),
            SCENARIO(gpu_buffers_that_do_not_fit_a_host_window), SCENARIO(one_ranks_mistake_fails_the_creation_on_all),
            SCENARIO(a_dynamic_window_may_assert_host_memory)}},
          {"refused_accesses", {SCENARIO(a_forced_protocol_is_refused)}},
          {"failing_windows", {SCENARIO(a_failing_gpu_fails_accesses_and_ends_their_epochs)}}};
}

}  // namespace scenario
