// This process's part in the call that a recipe describes: its buffers, types and arguments, and their checking.
#pragma once

#include <optional>

#include "tests/collectives/model.hpp"

namespace scenario {

class Collective {
 public:
  // Makes no call yet.
  explicit Collective(Recipe chosen);
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  ~Collective();

  // Makes a persistent call's request, unless there is one.
  void prepare();
  // Gives the buffers the next round's data.
  void refill();
  // Both of those, and then the call, which is over if it blocks.
  void start();
  // Checks both buffers, gaps and all.
  void verify(Place place = Place::current());
  void finish(Place place = Place::current());

  // As a program may while the call is pending.
  void free_types_and_operation();

  Recipe recipe;
  Arguments arguments;
  MPI_Request request = MPI_REQUEST_NULL;

 private:
  struct Arrangement;

  [[nodiscard]] Shape pick_type(std::mt19937& random) const;
  [[nodiscard]] Arrangement arrange(const std::vector<Block>& blocks, bool is_send);
  void make_buffers();
  void choose_reduction();
  [[nodiscard]] bool uses_one_buffer() const;
  [[nodiscard]] Bytes initial_output() const;

  Shape unit_;
  std::vector<Shape> types_;
  std::shared_ptr<MPI_Op> user_operation_;
  Traffic traffic_;
  std::optional<Buffer> send_;
  std::optional<Buffer> receive_;
  Bytes before_;  // what `receive_` held when the call started
  int round_ = 0;
};

// Makes the call and checks it. A persistent one is restarted with new data.
void perform(const Recipe& recipe, Place place = Place::current());

// Makes the blocking call again and again, as Recipe::in_pass changes it. From the third time the library goes by what
// it has kept of the call, on those ranks for which nothing has changed.
void perform_in_loop(const Recipe& recipe, int passes);

// Each chosen operation in each of the modes.
void for_each_call(const Party& party, const std::vector<Mode>& modes, const std::function<void(Op, Mode)>& attempt);

}  // namespace scenario
