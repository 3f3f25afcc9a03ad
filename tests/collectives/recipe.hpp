// What all ranks of a test call agree on: who takes part, and every choice that shapes the call.
#pragma once

#include <functional>
#include <memory>

#include "tests/collectives/arguments.hpp"
#include "tests/messages/buffer.hpp"

namespace scenario {

// Processes are named by their ranks in MPI_COMM_WORLD.
struct Party {
  // The last copy frees the communicator.
  static Party owning(MPI_Comm comm);
  static Party world();
  static Party split(int colour, int key);
  static Party duplicate() { return split(0, 0); }

  MPI_Comm comm = MPI_COMM_NULL;
  std::vector<int> members;  // of this process's group
  // The members, the other group, or the neighbours, which may be MPI_PROC_NULL.
  std::vector<int> sources;
  std::vector<int> destinations;
  bool is_inter = false;
  bool among_neighbours = false;
  std::shared_ptr<MPI_Comm> owner;
};

// `user` commutes and `ordered` does not. The others are predefined.
enum class Combining : std::uint8_t { sum, float_sum, signed_max, user, ordered };

struct Recipe {
  // Every choice is the seed's, unless the options memory= (a kind) or plain=1 (predefined types and operations) fix
  // it.
  static Recipe draw(const Party& party, Op op, Mode mode, std::size_t bytes, std::uint64_t seed);
  // With a seed that is equal on ranks that have drawn as many. For the main thread.
  static Recipe next(const Party& party, Op op, Mode mode, std::size_t bytes);

  // These return the recipe with a choice fixed.
  Recipe& on(Kind kind);
  Recipe& plain();
  Recipe& placed(bool wants_in_place);

  // As the next pass of a program's loop: the same call with any root, and now and then one more choice changed.
  [[nodiscard]] Recipe in_pass(int pass) const;

  // The same number on every rank.
  [[nodiscard]] std::uint64_t roll(std::initializer_list<int> what) const;
  [[nodiscard]] std::string text() const;

  Party party;
  Op op = Op::barrier;
  Mode mode = Mode::blocking;
  std::size_t bytes = 0;  // of the largest block, before it is rounded up to whole elements
  std::uint64_t seed = 0;
  int root = 0;
  bool in_place = false;
  bool derived_types = false;
  // Of uneven blocks, one is large and the others are tiny, instead of any size from zero up.
  bool lopsided = false;
  Combining combining = Combining::sum;
  std::vector<Kind> kinds;  // of each process's send buffer and receive buffer, in turn
};

// Those that the options ops= and modes= select, which by default are all.
std::vector<Op> chosen_ops(const Party& party = Party::world());
std::vector<Mode> chosen_modes(std::vector<Mode> among = {Mode::blocking, Mode::nonblocking, Mode::persistent});
inline std::vector<Mode> modes_with_requests() { return chosen_modes({Mode::nonblocking, Mode::persistent}); }

}  // namespace scenario
