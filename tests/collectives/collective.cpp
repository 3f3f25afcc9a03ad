#include "tests/collectives/collective.hpp"

#include <algorithm>
#include <numeric>

namespace scenario {
namespace {

// The elements of a user operation are pairs of words, in order or else backwards and with gaps.
template <bool with_gaps, bool ordered>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void combine_pairs(void* input, void* accumulator, int* count, MPI_Datatype* /*type*/) {
  constexpr int first = with_gaps ? 2 : 0;
  constexpr int second = with_gaps ? 0 : 1;
  constexpr int extent = with_gaps ? 4 : 2;
  const auto* left = static_cast<const std::uint32_t*>(input);
  auto* right = static_cast<std::uint32_t*>(accumulator);
  for (int element = 0; element < *count; ++element, left += extent, right += extent) {
    if constexpr (ordered) {
      compose({left[first], left[second]}, right[first], right[second]);
    } else {
      add_and_one(left[first], right[first]);
      add_and_one(left[second], right[second]);
    }
  }
}

Bytes joined_contents(const std::vector<Block>& blocks, int round) {
  Bytes all;
  for (const Block& block : blocks) {
    const Bytes content = block.content(round);
    all.insert(all.end(), content.begin(), content.end());
  }
  return all;
}

std::size_t bytes_in(std::span<const Block> blocks) {
  return word_bytes * std::transform_reduce(blocks.begin(), blocks.end(), std::size_t{0}, std::plus{},
                                            [](const Block& block) { return block.words; });
}

int root_argument(const Recipe& recipe) {
  const std::vector<int>& sources = recipe.party.sources;
  if (const auto found = std::ranges::find(sources, recipe.root); found != sources.end()) {
    return static_cast<int>(found - sources.begin());
  }
  return recipe.root == rank() ? MPI_ROOT : MPI_PROC_NULL;
}

// One shape for a whole buffer, whose blocks lie at `offsets`.
Shape shape_of_blocks(const std::vector<Shape>& blocks, const std::vector<std::size_t>& offsets, std::size_t bytes) {
  std::size_t dense_end = 0;
  for (std::size_t at = 0; at < blocks.size() && offsets[at] == dense_end && blocks[at].extent == word_bytes; ++at) {
    dense_end += blocks[at].bytes();
  }
  if (dense_end == bytes) return dense(bytes);
  Shape whole{MPI_DATATYPE_NULL, 1, word_bytes, {}, bytes + 2 * word_bytes};
  for (std::size_t at = 0; at < blocks.size(); ++at) {
    for (int element = 0; element < blocks[at].count; ++element) {
      for (const std::size_t leaf : blocks[at].leaves)
        whole.leaves.push_back(offsets[at] + element * blocks[at].extent + leaf);
    }
  }
  return whole;
}

}  // namespace

struct Collective::Arrangement {
  Shape shape;
  SideArguments arguments;
  std::size_t origin = 0;  // where the buffer argument points
};

Collective::Collective(Recipe chosen) : recipe{std::move(chosen)} {
  describe(recipe.text());
  arguments = {recipe.op,   recipe.party.among_neighbours, garbage_side(),   garbage_side(),
               MPI_OP_NULL, root_argument(recipe),         recipe.party.comm};
  if (is_reduction(recipe.op)) {
    choose_reduction();
  } else {
    std::mt19937 shared{static_cast<unsigned>(recipe.seed)};
    const int depth = recipe.derived_types ? static_cast<int>(recipe.roll({30}) % 3) : 0;
    unit_ = random_shape(shared, MPI_UINT32_T, depth);
  }
  traffic_ = traffic_of(recipe, unit_.leaves.size());
  make_buffers();
}

Collective::~Collective() {
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
}

void Collective::choose_reduction() {
  const Combining combining = recipe.combining;
  if (combining < Combining::user) {
    const std::array leaves{MPI_UINT32_T, MPI_FLOAT, MPI_INT32_T};
    unit_ = dense(word_bytes, leaves.at(static_cast<std::size_t>(combining)));
    arguments.reduction = combining == Combining::signed_max ? MPI_MAX : MPI_SUM;
    return;
  }
  const bool ordered = combining == Combining::ordered;
  const std::array functions{combine_pairs<false, false>, combine_pairs<false, true>, combine_pairs<true, false>,
                             combine_pairs<true, true>};
  unit_ = recipe.derived_types ? placed_leaves(MPI_UINT32_T, {2, 0}, 4) : run_of(MPI_UINT32_T, 2);
  MPI_Op_create(functions.at(2 * int{recipe.derived_types} + int{ordered}), int{!ordered}, &arguments.reduction);
  user_operation_ = {new MPI_Op{arguments.reduction}, [](MPI_Op* owned) {
                       MPI_Op_free(owned);
                       delete owned;
                     }};
}

// Any type of which a unit is a whole number of elements.
Shape Collective::pick_type(std::mt19937& random) const {
  if (is_reduction(recipe.op) || !recipe.derived_types) return unit_;
  switch (random() % 5) {
    case 0: return dense(word_bytes, MPI_UINT32_T);
    case 1: return run_of(MPI_UINT32_T, static_cast<int>(unit_.leaves.size()));
    case 2: return placed_leaves(MPI_UINT32_T, {0}, 2);
    default: return unit_;
  }
}

// Blocks that have displacements lie in any order, with gaps, and perhaps before the address that MPI is given.
Collective::Arrangement Collective::arrange(const std::vector<Block>& blocks, bool is_send) {
  const Op op = recipe.op;
  const bool typed = op == Op::alltoallw;
  const bool displaced = is_uneven(op) && !is_reduction(op) && (is_alltoall(op) || is_send == is_scatter(op));
  std::mt19937 random{static_cast<unsigned>(recipe.roll({31, rank(), int{is_send}}))};
  const bool shuffled = displaced && random() % 4 != 0;
  const Shape common = types_.emplace_back(pick_type(random));

  std::vector<Shape> shapes;
  shapes.reserve(blocks.size());
  for (const Block& block : blocks) {
    shapes.push_back((typed ? types_.emplace_back(pick_type(random)) : common).holding(block.words * word_bytes));
  }
  std::vector<std::size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  if (shuffled) std::ranges::shuffle(order, random);
  const std::size_t step = typed ? word_bytes : common.extent;
  std::vector<std::size_t> offsets(blocks.size());
  std::size_t end = 0;
  for (const std::size_t at : order) {
    offsets[at] = end + (shuffled ? random() % 3 * step : 0);
    end = offsets[at] + shapes[at].count * shapes[at].extent;
  }

  Arrangement result{shape_of_blocks(shapes, offsets, end), {.type = common.type}};
  if (blocks.empty()) result.arguments.count = common.holding(unit_.holding(recipe.bytes).bytes()).count;
  if (shuffled && random() % 4 == 0 && !offsets.empty()) result.origin = offsets.front();
  for (std::size_t at = 0; at < blocks.size(); ++at) {
    const auto bytes = static_cast<MPI_Aint>(offsets[at] - result.origin);
    result.arguments.count = shapes[at].count;
    result.arguments.counts.push_back(shapes[at].count);
    result.arguments.displacements.push_back(static_cast<int>(typed ? bytes : bytes / static_cast<MPI_Aint>(step)));
    result.arguments.wide_displacements.push_back(bytes);
    result.arguments.types.push_back(shapes[at].type);
  }
  return result;
}

bool Collective::uses_one_buffer() const { return recipe.in_place && (!is_rooted(recipe.op) || recipe.root == rank()); }

void Collective::make_buffers() {
  const Op op = recipe.op;
  const auto make = [&](std::optional<Buffer>& buffer, const std::vector<Block>& blocks, bool is_send) {
    // Only among neighbours do the arguments of a side without blocks still count.
    if (blocks.empty() && !recipe.party.among_neighbours) return garbage_side();
    Arrangement arrangement = arrange(blocks, is_send);
    buffer.emplace(recipe.kinds.at(2 * rank() + int{!is_send}), std::move(arrangement.shape));
    arrangement.arguments.data = buffer->data() + arrangement.origin;
    return arrangement.arguments;
  };
  const bool keeps_send = !uses_one_buffer() || is_scatter(op);
  const bool keeps_receive = !uses_one_buffer() || !is_scatter(op);
  if (keeps_send) arguments.send = make(send_, traffic_.sent, true);
  if (keeps_receive)
    arguments.receive = make(receive_, !keeps_send && is_reduction(op) ? traffic_.sent : traffic_.received, false);
  if (!keeps_send) arguments.send.data = MPI_IN_PLACE;
  if (!keeps_receive) arguments.receive.data = MPI_IN_PLACE;

  if (op == Op::bcast && send_) arguments.receive = arguments.send;
  if (is_reduction(op) && send_) {
    void* const data = arguments.receive.data;
    arguments.receive = arguments.send;
    arguments.receive.data = data;
  }
  // The count and type of these two have no "ignored" in the standard, even on a process that takes no part.
  if ((op == Op::bcast || op == Op::reduce) && !send_ && !receive_) {
    arguments.receive = {garbage_pointer(), unit_.holding(recipe.bytes).count, unit_.type};
  }
}

// In place, the receive buffer starts with this process's contribution.
Bytes Collective::initial_output() const {
  const bool is_gathering = is_gather(recipe.op) || is_allgather(recipe.op);
  if (uses_one_buffer() && !is_gathering) return joined_contents(traffic_.sent, round_);
  Bytes initial = noise(bytes_in(traffic_.received), recipe.roll({32, rank(), round_}));
  if (uses_one_buffer()) {
    const auto own_rank = std::ranges::find(recipe.party.members, rank()) - recipe.party.members.begin();
    std::ranges::copy(joined_contents(traffic_.sent, round_),
                      initial.data() + bytes_in(std::span{traffic_.received}.first(own_rank)));
  }
  return initial;
}

void Collective::prepare() {
  describe(recipe.text());
  if (recipe.mode == Mode::persistent && request == MPI_REQUEST_NULL) issue(arguments, recipe.mode, &request);
}

void Collective::refill() {
  ++round_;
  if (send_) send_->hold(joined_contents(traffic_.sent, round_));
  if (receive_) receive_->hold(before_ = initial_output());
}

void Collective::start() {
  prepare();
  refill();
  if (recipe.mode == Mode::persistent) {
    MPI_Start(&request);
  } else {
    issue(arguments, recipe.mode, &request);
  }
}

void Collective::verify(Place place) {
  describe(recipe.text() + ", round " + std::to_string(round_) + ", send buffer");
  if (send_) send_->expect_unchanged(place);
  if (!receive_) return;
  describe(recipe.text() + ", round " + std::to_string(round_) + ", receive buffer");
  // What follows the result of an in-place reduce-scatter is undefined.
  Bytes expected = is_reduce_scatter(recipe.op) && recipe.in_place ? receive_->packed() : before_;
  std::byte* next = expected.data();
  for (const Block& block : traffic_.received) {
    if (block.content) std::ranges::copy(block.content(round_), next);
    next += block.words * word_bytes;
  }
  receive_->expect(expected, place);
}

void Collective::finish(Place place) {
  describe(recipe.text() + ", waiting");
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check((request != MPI_REQUEST_NULL) == (recipe.mode == Mode::persistent),
        "only a persistent request outlives its wait", place);
  verify(place);
}

void Collective::free_types_and_operation() {
  unit_.owner.reset();
  types_.clear();
  user_operation_.reset();
}

void perform(const Recipe& recipe, Place place) {
  Collective call{recipe};
  for (int round = 0; round < (recipe.mode == Mode::persistent ? 2 : 1); ++round) {
    call.start();
    call.finish(place);
  }
}

void perform_in_loop(const Recipe& recipe, int passes) {
  std::optional<Collective> earlier;  // so that the buffers move
  for (int pass = 0; pass < passes; ++pass) {
    Collective call{recipe.in_pass(pass)};
    call.start();
    call.finish();
    if (pass % 3 == 0) earlier.emplace(call.recipe);
  }
}

void for_each_call(const Party& party, const std::vector<Mode>& modes, const std::function<void(Op, Mode)>& attempt) {
  for (const Op op : chosen_ops(party)) {
    for (const Mode mode : modes) attempt(op, mode);
  }
}

}  // namespace scenario
