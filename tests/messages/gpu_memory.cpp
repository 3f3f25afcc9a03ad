// What programs do with GPU memory around their messages.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tests/messages/buffer.hpp"

namespace scenario {
namespace {

void packing_and_unpacking() {
  std::mt19937 random;
  for (const Kind kind : four_kinds) {
    for (const Kind packed_kind : four_kinds) {
      describe("between " + name_of(kind) + " and packed " + name_of(packed_kind));
      const std::array shapes{dense(3), random_shape(random, MPI_FLOAT, 3).holding(random() % 2 == 0 ? 100 : 90'000)};
      const int room = static_cast<int>(shapes[0].bytes() + shapes[1].bytes());
      Buffer packed{packed_kind, dense(room)};
      Bytes all;
      int packed_bytes = 0;
      int unpacked_bytes = 0;
      for (const Shape& shape : shapes) {
        const Bytes payload = next_payload(shape.bytes());
        all.insert(all.end(), payload.begin(), payload.end());
        Buffer source{kind, shape};
        source.hold(payload);
        MPI_Pack(source.data(), shape.count, shape.type, packed.data(), room, &packed_bytes, MPI_COMM_WORLD);
        packed.expect(all);
        Buffer destination{kind, shape};
        MPI_Unpack(packed.data(), room, &unpacked_bytes, destination.data(), shape.count, shape.type, MPI_COMM_WORLD);
        destination.expect(payload);
        CHECK(packed_bytes == std::ssize(all) && unpacked_bytes == packed_bytes);
      }

      const Buffer more{kind, 8};
      ExpectedErrors errors;
      packed_bytes = unpacked_bytes = room - 7;
      errors.expect(MPI_Pack(more.data(), 8, MPI_BYTE, packed.data(), room, &packed_bytes, MPI_COMM_WORLD),
                    MPI_ERR_TRUNCATE, MPI_COMM_WORLD);
      errors.expect(MPI_Unpack(packed.data(), room, &unpacked_bytes, more.data(), 8, MPI_BYTE, MPI_COMM_WORLD),
                    MPI_ERR_TRUNCATE, MPI_COMM_WORLD);
      packed.expect_unchanged();
    }
  }
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void subtract(void* in, void* in_out, int* count, MPI_Datatype* /*type*/) {
  auto* const results = static_cast<unsigned*>(in_out);
  for (int at = 0; at < *count; ++at) results[at] = static_cast<unsigned*>(in)[at] - results[at];
}

void local_reductions() {
  MPI_Op subtraction = MPI_OP_NULL;
  MPI_Op_create(subtract, 0, &subtraction);
  for (const Kind left_kind : four_kinds) {
    for (const Kind right_kind : four_kinds) {
      for (const auto& [op, count] : {std::pair{MPI_SUM, 1}, {MPI_SUM, 70'001}, {subtraction, 1001}}) {
        describe(std::to_string(count) + " from " + name_of(left_kind) + " into " + name_of(right_kind));
        const Bytes left = next_payload(count * sizeof(unsigned));
        Bytes right = next_payload(left.size());
        Buffer in{left_kind, left};
        Buffer in_out{right_kind, right};
        MPI_Reduce_local(in.data(), in_out.data(), count, MPI_UNSIGNED, op);
        for (std::size_t at = 0; at < left.size(); at += sizeof(unsigned)) {
          unsigned first = 0;
          unsigned second = 0;
          std::memcpy(&first, &left[at], sizeof first);
          std::memcpy(&second, &right[at], sizeof second);
          second = op == MPI_SUM ? first + second : first - second;
          std::memcpy(&right[at], &second, sizeof second);
        }
        in.expect_unchanged();
        in_out.expect(right);
      }
    }
  }
  MPI_Op_free(&subtraction);
}

// The address comes back, and the peer's old mapping of it must not.
void allocate_send_and_free() {
  for (std::size_t round = 0; round < 200; ++round) {
    const std::size_t bytes = large_bytes + (round < 100 ? 0 : round * 500);
    const Case one = Case::next(Kind::device, Kind::device, bytes, "round " + std::to_string(round));
    Buffer own = one.buffer(dense(bytes), bytes);
    one.transfer(own);
  }
}

std::optional<std::size_t> mapped_bytes() { return gpu()->counts().value_or(Gpu::Counts{}).mapped_bytes; }

// The second allocation succeeds only if the peer has let go of the first.
void most_of_the_gpu_again() {
  Case::next(Kind::device, Kind::device, large_bytes).transfer();
  meet();
  const std::size_t most = gpu()->free_bytes() / 10 * 6;
  meet();
  for (const int sender : {0, 1, 0, 1}) {
    const Case one = Case::next_from(sender, Kind::device, Kind::device, large_bytes, "rank 1 has 60% of the GPU");
    Buffer own = one.buffer(dense(one.bytes()), rank() == 1 ? most : 0);
    one.transfer(own);
    if (rank() == 0 && mapped_bytes()) CHECK(mapped_bytes() < most);
  }
}

// Rank 1 receives into pinned memory, so it exports nothing. No earlier scenario may have had it export.
void a_rank_that_only_maps_lets_go() {
  constexpr std::size_t allocation_bytes = std::size_t{32} << 20U;
  const std::size_t limit = mapped_bytes().value_or(0) + allocation_bytes;
  const bool looks = rank() == 1 && mapped_bytes();
  {
    const Case one = Case::next_from(0, Kind::device, Kind::pinned, large_bytes);
    Buffer own = one.buffer(dense(one.bytes()), one.sends() ? allocation_bytes : 0);
    one.transfer(own);
    if (looks) CHECK(mapped_bytes() >= limit);
    meet();
  }
  for (int round = 0; round < 100; ++round) Case::next(Kind::host, Kind::host, 8, "after the free").transfer();
  if (looks) CHECK(mapped_bytes() < limit);
}

// Comes first in its job, on the simulated GPU.
void the_gpu_is_used_late_or_never() {
  const auto expect_use = [](bool used) {
    const Gpu::Counts counts = gpu()->counts().value_or(Gpu::Counts{});
    CHECK(used ? counts.starts > 0U : counts.starts == 0U);
    CHECK_EQUAL(counts.launches > 0, used);
  };
  Case::next(Kind::host, Kind::host, large_bytes).transfer();
  expect_use(false);
  between_host_on_rank_0_and_device();
  expect_use(rank() == 1);
}

void writes_that_return_early() {
  for (const Kind kind : {Kind::device, Kind::pooled}) {
    for (const std::size_t bytes : {std::size_t{8}, std::size_t{20'000}, large_bytes}) {
      Case one = Case::next(kind, kind, bytes);
      Buffer own{kind, dense(bytes), bytes};
      for (int use = 0; use < 2; ++use) {
        one.payload = next_payload(bytes);
        // The receiver's own write must not land on top of the message.
        own.hold_unawaited(one.sends() ? one.payload : noise(bytes, 0));
        MPI_Request request = one.start(own);
        wait(request);
        gpu()->await_writes(own.data());
        own.expect(one.payload);
      }
    }
  }
}

void every_allocator() {
  for (std::size_t from = 0; from < kind_names.size(); ++from) {
    for (std::size_t to = 0; to < kind_names.size(); ++to) {
      if (std::max(from, to) < four_kinds.size()) continue;
      for (const Shape& shape : {dense(100), column(2000), dense(3 * large_bytes)}) {
        const Case one = Case::next(static_cast<Kind>(from), static_cast<Kind>(to), shape.bytes());
        Buffer own = one.buffer(shape);
        one.transfer(own);
      }
    }
  }
}

// The receiver reads, and the sender overwrites, from another stream as soon as their waits return.
void beside_a_long_kernel() {
  for (const Shape& shape : {dense(8), column(4096), dense(8 * large_bytes)}) {
    for (const Kind to : {Kind::device, Kind::host}) {
      const Case one = Case::next(Kind::device, to, shape.bytes());
      Buffer own = one.buffer(shape);
      gpu()->keep_busy();
      MPI_Request request = one.start(own);
      one.finish(own, request);
    }
  }
}

void expect_few_launches(std::size_t most, const std::function<void()>& work) {
  const auto before = gpu()->counts();
  work();
  if (!before) return;
  const std::size_t launches = gpu()->counts()->launches - before->launches;
  check(launches <= most, "it took " + std::to_string(launches) + " copies and kernels");
  std::printf("rank %d counted %zu launches, of at most %zu\n", rank(), launches, most);
}

void many_blocks_take_few_launches() {
  const Shape shape = scattered(100'000);
  for (const auto& [from, to] :
       {std::pair{Kind::device, Kind::device}, {Kind::device, Kind::host}, {Kind::host, Kind::device}}) {
    const Case one = Case::next(from, to, shape.bytes());
    Buffer own = one.buffer(shape);
    expect_few_launches(20, [&] { one.transfer(own); });
  }
}

void many_messages_take_few_launches() {
  for (const int blocks : {32, 1024}) {
    const Shape shape = column(blocks);
    std::vector<Case> cases;
    std::vector<Buffer> buffers;
    for (int message = 0; message < 48; ++message) {
      cases.push_back(Case::next_from(0, Kind::device, Kind::device, shape.bytes()));
      buffers.push_back(cases.back().buffer(shape));
    }
    // The receiver starts once all have arrived, so that timing cannot spread the small ones over its launches. The
    // others wait for their peer, and may take one each.
    expect_few_launches(blocks == 32 ? cases.size() / 4 : cases.size() + 1, [&] {
      std::vector<MPI_Request> requests(cases.size());
      if (rank() == 1) MPI_Probe(0, static_cast<int>(cases.size()) - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      for (int at = 0; at < std::ssize(cases); ++at) requests[at] = cases[at].start(buffers[at], {peer(), at});
      wait_all(requests);
    });
    for (std::size_t at = 0; at < cases.size(); ++at) buffers[at].expect(cases[at].payload);
  }
}

void managed_pages_on_either_side() {
  using enum Kind;
  for (const auto& [from, to] : {std::pair{managed, managed}, {managed, device}, {host, managed}}) {
    for (const Shape& shape : {dense(100), column(3000), dense(4 * large_bytes)}) {
      for (int on_host = 0; on_host < (from == to ? 4 : 2); ++on_host) {
        const Case one = Case::next(from, to, shape.bytes(), "placement " + std::to_string(on_host));
        Buffer own = one.buffer(shape);
        own.move_pages((from == to && one.sends() ? on_host / 2 : on_host % 2) == 1);
        one.transfer(own);
      }
    }
  }
}

// Copies and kernels that take it for pinned run past the end of what is.
void only_the_start_is_pinned() {
  constexpr std::size_t page_bytes = 65'536;
  constexpr std::size_t room = 8 * page_bytes;
  const std::unique_ptr<std::byte, void (*)(void*)> array{static_cast<std::byte*>(std::aligned_alloc(page_bytes, room)),
                                                          std::free};
  gpu()->pin(array.get(), page_bytes);
  for (const int bytes : {100'000, 400'000}) {
    const Bytes payload = next_payload(bytes);
    const auto expect_payload = [&] { CHECK(std::ranges::equal(payload, std::span{array.get(), payload.size()})); };
    Buffer on_gpu{Kind::device, column(bytes / 8)};
    on_gpu.hold(payload);
    int position = 0;
    MPI_Pack(on_gpu.data(), on_gpu.count(), on_gpu.type(), array.get(), bytes, &position, MPI_COMM_WORLD);
    expect_payload();
    if (rank() == 0) {
      on_gpu.overwrite();
      on_gpu.receive(payload);
      on_gpu.send();
    } else {
      MPI_Send(array.get(), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
      std::memset(array.get(), 0, room);
      MPI_Recv(array.get(), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      expect_payload();
    }
  }
  gpu()->unpin(array.get());
}

// On any number of ranks from two: calls on device memory whose buffers do not grow with that number. Each rank
// hears from every other in turn.
void calls_of_fixed_sizes() {
  for (const int count : {8, 1 << 18}) {
    describe(std::to_string(count) + " integers");
    const auto filled = [count](int value) {
      const std::vector<int> values(count, value);
      const auto bytes = std::as_bytes(std::span{values});
      return Bytes{bytes.begin(), bytes.end()};
    };
    const Buffer out{Kind::device, filled(rank())};
    Buffer in{Kind::device, filled(-1)};
    for (int distance = size() - 1; distance > 0; --distance) {
      const int source = (rank() + size() - distance) % size();
      MPI_Sendrecv(out.data(), count, MPI_INT, (rank() + distance) % size(), 0, in.data(), count, MPI_INT, source, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      in.expect(filled(source));
    }
    MPI_Bcast(in.data(), count, MPI_INT, 0, MPI_COMM_WORLD);
    in.expect(filled(size() - 1));
    MPI_Allreduce(out.data(), in.data(), count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    in.expect(filled(size() * (size() - 1) / 2));
    MPI_Reduce(out.data(), in.data(), count, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank() == 0) in.expect(filled(size() - 1));
  }
}

// On the simulated GPU: the largest of any rank's counts so far.
void the_librarys_gpu_memory_is_printed() {
  const Gpu::Counts counts = gpu()->counts().value_or(Gpu::Counts{});
  std::array<std::uint64_t, 3> most{counts.most_pinned_bytes.value_or(0), counts.most_device_bytes.value_or(0),
                                    counts.pins_over_budget.value_or(0)};
  MPI_Allreduce(MPI_IN_PLACE, most.data(), 3, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
  if (rank() == 0) std::printf("pinned=%lu\ndevice=%lu\nover_budget=%lu\n", most[0], most[1], most[2]);
}

}  // namespace

std::vector<Group> gpu_memory_groups() {
  return {
      {"local", {SCENARIO(packing_and_unpacking), SCENARIO(local_reductions)}},
      {"gpu",
       {SCENARIO(writes_that_return_early), SCENARIO(every_allocator), SCENARIO(beside_a_long_kernel),
        SCENARIO(many_blocks_take_few_launches), SCENARIO(many_messages_take_few_launches),
        SCENARIO(managed_pages_on_either_side), SCENARIO(only_the_start_is_pinned)}},
      {"reuse",
       {SCENARIO(a_rank_that_only_maps_lets_go), SCENARIO(allocate_send_and_free), SCENARIO(most_of_the_gpu_again)}},
      {"",
       {SCENARIO(the_gpu_is_used_late_or_never), SCENARIO(calls_of_fixed_sizes),
        SCENARIO(the_librarys_gpu_memory_is_printed)}}};
}

}  // namespace scenario
