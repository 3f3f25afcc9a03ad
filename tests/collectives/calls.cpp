// Single calls of every operation in every form, on any number of ranks.
#include <algorithm>
#include <cstring>
#include <limits>

#include "tests/collectives/collective.hpp"

namespace scenario {
namespace {

// The option sizes= replaces the usual ones.
void sweep(const Party& party, std::string_view usual_sizes) {
  for (const std::string& bytes : split_at(',', option("sizes", usual_sizes))) {
    for_each_call(party, chosen_modes(),
                  [&](Op op, Mode mode) { perform(Recipe::next(party, op, mode, std::stoul(bytes))); });
  }
}

void every_call() {
  const Party world = Party::world();
  for (const std::string& bytes : split_at(',', option("sizes", "0,4,12,40,300,2000,20000"))) {
    for_each_call(world, chosen_modes(), [&](Op op, Mode mode) {
      for (const bool in_place : {false, true})
        perform(Recipe::next(world, op, mode, std::stoul(bytes)).placed(in_place));
    });
  }
}

void large_calls() {
  const Party world = Party::world();
  const std::vector<Mode> modes = chosen_modes();
  std::size_t turn = 0;
  for (const Op op : chosen_ops()) {
    perform(Recipe::next(world, op, modes[++turn % modes.size()], 150'000));
    perform(Recipe::next(world, op, modes[++turn % modes.size()], 1'100'000).plain());
  }
}

void calls_in_loops() {
  const Party world = Party::world();
  for (const Op op : chosen_ops()) {
    if (is_uneven(op)) continue;
    for (const std::size_t bytes : {8, 3000}) {
      for (const bool in_place : {false, true}) {
        perform_in_loop(Recipe::next(world, op, Mode::blocking, bytes).plain().on(Kind::host).placed(in_place),
                        is_rooted(op) ? 5 * size() : 8);
      }
    }
  }
}

// At five ranks, the parts have every smaller size.
void on_parts_of_the_world() {
  sweep(Party::split(int{rank() == 1}, -rank()), "8,700,30000");
  sweep(Party::split(rank() % 2, rank() == 2 ? -1 : rank()), "8,700,30000");
}

Party with_neighbours(MPI_Comm comm, const std::vector<int>& sources, const std::vector<int>& destinations) {
  Party party = Party::owning(comm);
  party.sources = sources;
  party.destinations = destinations;
  party.among_neighbours = true;
  return party;
}

void on_cartesian_grids() {
  // With fewer than three ranks a ring's two neighbours are one, whose blocks Open MPI's versions order differently.
  for (const bool is_ring : {false, size() > 2}) {
    const std::array lengths{size(), 1};
    const std::array periodic{int{is_ring}, 0};
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Cart_create(MPI_COMM_WORLD, 2, lengths.data(), periodic.data(), 0, &comm);
    std::vector<int> neighbours(4, MPI_PROC_NULL);
    if (is_ring || rank() > 0) neighbours[0] = (rank() + size() - 1) % size();
    if (is_ring || rank() + 1 < size()) neighbours[1] = (rank() + 1) % size();
    sweep(with_neighbours(comm, neighbours, neighbours), "0,8,700,30000");
  }
}

// A halo exchange along a line. The absent neighbours of the grid's other dimension are given the same places.
void blocks_of_absent_neighbours_are_left_alone() {
  constexpr int bytes = 700;
  const std::array lengths{size(), 1};
  const std::array periodic{0, 0};
  const std::array counts{bytes, bytes, bytes, bytes};
  const std::array places{0, bytes, 0, bytes};
  MPI_Comm line = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 2, lengths.data(), periodic.data(), 0, &line);
  for (const Kind kind : four_kinds) {
    Bytes halo = noise(2UL * bytes, size());
    const Buffer own{kind, noise(bytes, rank())};
    Buffer received{kind, halo};
    MPI_Neighbor_allgatherv(own.data(), bytes, MPI_BYTE, received.data(), counts.data(), places.data(), MPI_BYTE, line);
    if (rank() > 0) std::ranges::copy(noise(bytes, rank() - 1), halo.begin());
    if (rank() + 1 < size()) std::ranges::copy(noise(bytes, rank() + 1), halo.begin() + bytes);
    received.expect(halo);
  }
  MPI_Comm_free(&line);
}

// A star around the last rank.
void on_a_graph() {
  const int hub = size() - 1;
  std::vector<int> ends;
  std::vector<int> edges(hub, hub);
  std::vector<int> spokes;
  for (int spoke = 0; spoke < hub; ++spoke) {
    ends.push_back(spoke + 1);
    spokes.insert(spokes.begin(), spoke);
  }
  ends.push_back(2 * hub);
  edges.insert(edges.end(), spokes.begin(), spokes.end());
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Graph_create(MPI_COMM_WORLD, size(), ends.data(), edges.data(), 0, &comm);
  const std::vector<int> neighbours = rank() == hub ? spokes : std::vector{hub};
  sweep(with_neighbours(comm, neighbours, neighbours), "8,30000");
}

// Each rank sends to all above it, and rank 1 to itself. So the first has no sources, and the last no destinations.
void on_a_distributed_graph() {
  std::vector<int> sources;
  std::vector<int> destinations;
  for (int other = size() - 1; other >= 0; --other) {
    const bool loops = other == 1 && rank() == 1;
    if (other < rank() || loops) sources.push_back(other);
    if (other > rank() || loops) destinations.push_back(other);
  }
  const std::vector<int> weights(size(), 1);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, static_cast<int>(sources.size()), sources.data(), weights.data(),
                                 static_cast<int>(destinations.size()), destinations.data(), weights.data(),
                                 MPI_INFO_NULL, 0, &comm);
  sweep(with_neighbours(comm, sources, destinations), "8,700,30000");
}

Party even_against_odd_ranks() {
  const Party half = Party::split(rank() % 2, rank());
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Intercomm_create(half.comm, 0, MPI_COMM_WORLD, 1 - rank() % 2, 77, &comm);
  return Party::owning(comm);
}

void on_an_intercommunicator() { sweep(even_against_odd_ranks(), "0,8,40,700,30000"); }

void every_assignment_of_host_and_device() {
  const Party world = Party::world();
  const std::vector<Mode> modes = chosen_modes();
  for (const Op op : chosen_ops()) {
    for (unsigned on_device = 0; on_device < 1U << size(); ++on_device) {
      Recipe recipe = Recipe::next(world, op, modes[on_device % modes.size()], 70'000).plain();
      for (std::size_t at = 0; at < recipe.kinds.size(); ++at) {
        recipe.kinds[at] = (on_device >> at / 2 & 1U) != 0 ? Kind::device : Kind::host;
      }
      perform(recipe);
    }
  }
}

void nonblocking_on_the_device() {
  const Party world = Party::world();
  for (const Op op : chosen_ops()) {
    for (const std::size_t bytes : {word_bytes, std::size_t{300'000}}) {
      for (const bool in_place : {false, true}) {
        perform(Recipe::next(world, op, Mode::nonblocking, bytes).plain().on(Kind::device).placed(in_place));
      }
    }
  }
}

void counts_around_the_number_of_ranks() {
  const Party world = Party::world();
  for (const Op op : chosen_ops()) {
    for (int count = 1; count <= size() + 1; ++count)
      perform(Recipe::next(world, op, Mode::blocking, count * word_bytes).plain());
  }
}

// An alltoallw on one rank, and in-place exchanges whose ignored arguments are garbage and whose counts include zeros.
void calls_that_open_mpi_gets_wrong() {
  const Party alone = Party::split(rank(), 0);
  const Party world = Party::world();
  for (int round = 0; round < 4; ++round) {
    for (const Mode mode : chosen_modes()) {
      perform(Recipe::next(alone, Op::alltoallw, mode, 40).placed(false));
      for (const Op op : {Op::alltoall, Op::alltoallv, Op::alltoallw})
        perform(Recipe::next(world, op, mode, 40).placed(true));
    }
  }
}

// Open MPI copies a rank's own block in pieces of 64 KiB, and here the last piece is the end of an element.
void padded_elements_that_end_just_past_a_piece() {
  const Shape padded = placed_leaves(MPI_UINT32_T, {0, 1, 2}, 4).holding(65'537);
  const Shape plain = dense(padded.bytes(), MPI_UINT32_T);
  const auto side = [](const Buffer& buffer, const Shape& block, Op op) {
    SideArguments arguments{buffer.data(), block.count, block.type, std::vector(size(), block.count)};
    for (int at = 0; at < size(); ++at) {
      arguments.displacements.push_back(at * block.count * (op == Op::alltoallw ? static_cast<int>(block.extent) : 1));
      arguments.types.push_back(block.type);
    }
    return arguments;
  };
  const Bytes block = noise(padded.bytes(), 1);
  Bytes all;
  for (int at = 0; at < size(); ++at) all.insert(all.end(), block.begin(), block.end());
  for_each_call(Party::world(), chosen_modes(), [&](Op op, Mode mode) {
    if (op <= Op::bcast || is_reduction(op)) return;
    describe(Recipe::draw(Party::world(), op, mode, padded.bytes(), 0).on(Kind::host).plain().placed(false).text());
    Buffer in{Kind::host, padded.holding(all.size())};
    Buffer out{Kind::host, plain.holding(all.size())};
    in.hold(all);
    MPI_Request request = MPI_REQUEST_NULL;
    issue({op, false, side(in, padded, op), side(out, plain, op), MPI_OP_NULL, 0}, mode, &request);
    if (mode == Mode::persistent) MPI_Start(&request);
    wait(request);
    if (mode == Mode::persistent) MPI_Request_free(&request);
    if (!is_gather(op) || rank() == 0) out.expect(is_scatter(op) ? block : all);
  });
}

void a_large_broadcast_under_three_types() {
  constexpr std::size_t bytes = 4'000'000;
  const Shape words = rank() == size() - 1 ? placed_leaves(MPI_INT, {0, 2, 4, 6, 8}, 10) : dense(0, MPI_INT);
  Buffer own{Kind::host, (rank() == 0 ? run_of(MPI_INT, 10) : words).holding(bytes)};
  const Bytes payload = noise(bytes, 1);
  if (rank() == 0) own.hold(payload);
  MPI_Bcast(own.data(), own.count(), own.type(), 0, MPI_COMM_WORLD);
  own.expect(payload);
}

// Every element of rank r is `values[r % 2]`.
template <typename Integer>
void expect_exact(MPI_Datatype type, MPI_Op reduction, std::array<Integer, 2> values) {
  const auto repeated = [](Integer value, int count) {
    const std::vector<Integer> all(count, value);
    const auto bytes = std::as_bytes(std::span{all});
    return Bytes{bytes.begin(), bytes.end()};
  };
  for_each_call(Party::world(), chosen_modes(), [&](Op op, Mode mode) {
    if (!is_reduction(op)) return;
    const int sources = op >= Op::scan ? rank() + int{op == Op::scan} : size();
    Integer result = values[0];
    for (int source = 1; source < sources; ++source) {
      const Integer next = values.at(source % 2);
      result = reduction == MPI_SUM ? static_cast<Integer>(result + next) : result;
      if (reduction != MPI_SUM && (reduction == MPI_MAX) == (next > result)) result = next;
    }
    for (const int count : {1, 128}) {
      const Recipe recipe = Recipe::next(Party::world(), op, mode, count * sizeof(Integer));
      describe(recipe.text() + ": but " + std::to_string(count) + " integers, not in place");
      const Buffer in{recipe.kinds.front(), repeated(values.at(rank() % 2), count * size())};
      Buffer out{recipe.kinds.back(), recipe.bytes};
      const Arguments arguments{
          op, false, {in.data()}, {out.data(), count, type, std::vector(size(), count)}, reduction, recipe.root};
      MPI_Request request = MPI_REQUEST_NULL;
      issue(arguments, mode, &request);
      if (mode == Mode::persistent) MPI_Start(&request);
      wait(request);
      if (mode == Mode::persistent) MPI_Request_free(&request);
      if (sources > 0 && (op != Op::reduce || rank() == recipe.root)) out.expect(repeated(result, count));
    }
  });
}

void small_sums_wrap_and_unsigned_extremes_are_right() {
  expect_exact<std::uint8_t>(MPI_UINT8_T, MPI_SUM, {200, 200});
  expect_exact<std::int16_t>(MPI_SHORT, MPI_SUM, {30'000, 30'000});
  const std::array<unsigned long, 2> extremes{0, std::numeric_limits<unsigned long>::max()};
  expect_exact(MPI_UNSIGNED_LONG, MPI_MAX, extremes);
  expect_exact(MPI_UNSIGNED_LONG, MPI_MIN, extremes);
}

// For the statistics: four calls of each operation, of which the persistent request makes two.
void each_form_once() {
  const Party world = Party::world();
  for_each_call(world, chosen_modes(), [&](Op op, Mode mode) {
    Recipe recipe = Recipe::next(world, op, mode, 64).plain().on(Kind::host);
    recipe.lopsided = true;  // which has a block that is not empty
    perform(recipe);
  });
}

}  // namespace

std::vector<Group> call_groups() {
  return {
      {"calls", {SCENARIO(every_call), SCENARIO(large_calls), SCENARIO(calls_in_loops)}},
      {"staged",
       {SCENARIO(on_cartesian_grids), SCENARIO(blocks_of_absent_neighbours_are_left_alone), SCENARIO(on_a_graph),
        SCENARIO(on_a_distributed_graph), SCENARIO(on_an_intercommunicator)}},
      {"known_faults",
       {SCENARIO(counts_around_the_number_of_ranks), SCENARIO(calls_that_open_mpi_gets_wrong),
        SCENARIO(padded_elements_that_end_just_past_a_piece),
        SCENARIO(small_sums_wrap_and_unsigned_extremes_are_right)}},
      {"",
       {SCENARIO(on_parts_of_the_world), SCENARIO(every_assignment_of_host_and_device),
        SCENARIO(nonblocking_on_the_device), SCENARIO(a_large_broadcast_under_three_types), SCENARIO(each_form_once)}}};
}

}  // namespace scenario
