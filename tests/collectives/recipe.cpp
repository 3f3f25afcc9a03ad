#include "tests/collectives/recipe.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace scenario {
namespace {

std::vector<int> world_ranks_of(MPI_Comm comm, int (*get_group)(MPI_Comm, MPI_Group*)) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  int count = 0;
  get_group(comm, &group);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_size(group, &count);
  std::vector<int> ranks(count);
  std::vector<int> translated(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  MPI_Group_translate_ranks(group, count, ranks.data(), world, translated.data());
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  return translated;
}

Party party_of(MPI_Comm comm) {
  Party party{comm, world_ranks_of(comm, MPI_Comm_group)};
  int is_inter = 0;
  MPI_Comm_test_inter(comm, &is_inter);
  party.is_inter = is_inter != 0;
  party.sources = party.destinations = party.is_inter ? world_ranks_of(comm, MPI_Comm_remote_group) : party.members;
  return party;
}

bool option_selects(std::string_view name, std::string_view value) {
  const Words values = split_at(',', option(name));
  return values.empty() || std::ranges::count(values, value) > 0;
}

// Most algorithms for the GPU need every buffer there, so that is the commonest draw.
std::vector<Kind> draw_kinds(const Recipe& recipe) {
  const auto any_kind = [&](int buffer) { return four_kinds.at(recipe.roll({1, buffer}) % four_kinds.size()); };
  std::vector<Kind> kinds(2 * static_cast<std::size_t>(size()), Kind::device);
  switch (recipe.roll({2}) % 8) {
    case 0: std::ranges::fill(kinds, Kind::host); break;
    case 1: std::ranges::fill(kinds, any_kind(0)); break;
    case 2: kinds[recipe.roll({3}) % kinds.size()] = any_kind(0); break;
    case 3:
    case 4: std::ranges::generate(kinds, [&, buffer = 0]() mutable { return any_kind(++buffer); }); break;
    default: break;
  }
  return kinds;
}

}  // namespace

Party Party::owning(MPI_Comm comm) {
  Party party = party_of(comm);
  party.owner = {new MPI_Comm{comm}, [](MPI_Comm* owned) {
                   if (*owned != MPI_COMM_NULL) MPI_Comm_free(owned);
                   delete owned;
                 }};
  return party;
}

Party Party::world() { return party_of(MPI_COMM_WORLD); }

Party Party::split(int colour, int key) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, colour, key, &comm);
  return owning(comm);
}

Recipe Recipe::draw(const Party& party, Op op, Mode mode, std::size_t bytes, std::uint64_t seed) {
  Recipe recipe{party, op, mode, bytes, seed};
  std::vector<int> everyone = party.members;
  if (party.is_inter) everyone.insert(everyone.end(), party.sources.begin(), party.sources.end());
  std::ranges::sort(everyone);
  recipe.root = everyone[recipe.roll({4}) % everyone.size()];
  recipe.placed(recipe.roll({5}) % 3 == 0);
  recipe.derived_types = recipe.roll({6}) % 2 == 0;
  recipe.lopsided = recipe.roll({7}) % 3 == 0;
  recipe.combining = static_cast<Combining>(recipe.roll({8}) % 5);
  recipe.kinds = draw_kinds(recipe);
  if (!option("plain").empty()) recipe.plain();
  if (const std::string memory = option("memory"); !memory.empty()) {
    const auto* const found = std::ranges::find(kind_names, memory);
    REQUIRE(found != kind_names.end());
    recipe.on(static_cast<Kind>(found - kind_names.begin()));
  }
  return recipe;
}

Recipe Recipe::next(const Party& party, Op op, Mode mode, std::size_t bytes) {
  static std::uint64_t seed = std::stoull(option("seed", "0")) * 1'000'000;
  return draw(party, op, mode, bytes, ++seed);
}

Recipe& Recipe::on(Kind kind) {
  std::ranges::fill(kinds, kind);
  return *this;
}

Recipe& Recipe::plain() {
  derived_types = false;
  if (combining >= Combining::user) combining = Combining::sum;
  return *this;
}

Recipe& Recipe::placed(bool wants_in_place) {
  in_place = wants_in_place && op > Op::bcast && !party.is_inter && !party.among_neighbours;
  return *this;
}

Recipe Recipe::in_pass(int pass) const {
  const Recipe other = draw(party, op, mode, bytes, roll({9, pass}) % 1'000'000'000);
  Recipe next = *this;
  next.seed = other.seed;
  next.root = other.root;
  switch (other.roll({10}) % 12) {
    case 0: next.placed(!in_place); break;
    case 1: next.derived_types = true; break;
    case 2: next.combining = other.combining; break;
    case 3:
    case 4: next.kinds = other.kinds; break;
    default: break;
  }
  return next;
}

std::uint64_t Recipe::roll(std::initializer_list<int> what) const {
  std::uint64_t state = seed;
  for (const int word : what) std::memcpy(&state, noise(sizeof state, state * 1021 + word).data(), sizeof state);
  return state;
}

std::string Recipe::text() const {
  constexpr std::array combining_names{"sum", "float sum", "signed max", "user", "ordered"};
  std::string words =
      std::string{mode_names.at(static_cast<std::size_t>(mode))} + (party.among_neighbours ? " neighbor_" : " ");
  words += op_names.at(static_cast<std::size_t>(op));
  words += " of " + std::to_string(bytes) + " bytes, seed " + std::to_string(seed) + ", world ranks";
  for (const int member : party.members) words += " " + std::to_string(member);
  if (party.is_inter) words += " and others";
  if (is_rooted(op)) words += ", root " + std::to_string(root);
  if (in_place) words += ", in place";
  if (derived_types) words += ", derived types";
  if (is_uneven(op) && lopsided) words += ", lopsided";
  if (is_reduction(op)) words += std::string{", "} + combining_names.at(static_cast<std::size_t>(combining));
  for (std::size_t at = 0; gpu() != nullptr && at < kinds.size(); ++at) {
    words += (at % 2 == 0 ? ", " : ">") + name_of(kinds[at]).substr(0, 1);
  }
  return words;
}

std::vector<Op> chosen_ops(const Party& party) {
  std::vector<Op> ops;
  for (std::size_t index = 0; index < op_names.size(); ++index) {
    const auto op = static_cast<Op>(index);
    if (party.among_neighbours && !is_allgather(op) && !is_alltoall(op)) continue;
    if (party.is_inter && op >= Op::scan) continue;
    if (option_selects("ops", op_names.at(index))) ops.push_back(op);
  }
  return ops;
}

std::vector<Mode> chosen_modes(std::vector<Mode> among) {
  std::erase_if(among,
                [](Mode mode) { return !option_selects("modes", mode_names.at(static_cast<std::size_t>(mode))); });
  return among;
}

}  // namespace scenario
