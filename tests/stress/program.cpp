// Random legal programs, on two ranks or more. The options are `seed=N`, `steps=N` for each thread, and `lanes=N`, the
// number of threads.
//
// All ranks start their steps in one order, and nothing that a step blocks in needs a later one. So each rank may
// complete its requests when it likes, and in any order.
#include <algorithm>
#include <chrono>
#include <thread>

#include "tests/collectives/collective.hpp"
#include "tests/messages/completion.hpp"
#include "tests/stress/modelled_window.hpp"

namespace scenario {
namespace {

constexpr std::size_t most_awaited = 24;

class RandomProgram {
 public:
  RandomProgram(Party root, std::uint64_t seed) : root_{std::move(root)}, dice_{seed} {
    parties_.fill(root_);
    // Windows are on MPI_COMM_WORLD, and hold GPU memory of rank 0.
    has_windows_ = root_.comm == MPI_COMM_WORLD && gpu() != nullptr;
    MPI_Bcast(&has_windows_, 1, MPI_CXX_BOOL, 0, root_.comm);
  }

  void run(int steps) {
    for (int number = 0; number < steps; ++number) {
      const std::uint64_t seed = dice_.next();
      Step step{number, Dice{seed}, Dice{seed + 1 + rank()}};
      if (number % 64 == 0) restart_clock();
      if (step.own.one_in(30)) {
        std::this_thread::sleep_for(std::chrono::microseconds{step.own.below(step.own.one_in(50) ? 20'000 : 300)});
      }
      take(step);
      while (awaited_.size() > most_awaited || (!awaited_.empty() && step.own.one_in(3))) complete_some(step.own);
    }
    for (Dice own{dice_.next() + rank()}; !awaited_.empty();) complete_some(own);
    describe("letting go of all");
    window_.reset();
    persistent_ = {};
    for (Party& party : parties_) replace(party, root_);
  }

 private:
  struct Call : Collective {
    using Collective::Collective;
    bool is_active = false;
  };

  void take(Step& step) {
    const std::size_t what = step.shared.below(100);
    Party& party = parties_.at(step.shared.below(parties_.size()));
    describe("step " + std::to_string(step.number) + " of kind " + std::to_string(what));
    if (what < 2) {
      replace(party, draw_party(step));
    } else if (what < 7 && has_windows_) {
      if (!window_ || step.shared.one_in(10)) window_.emplace(step);
      window_->access(step);
    } else if (what < 30) {
      exchange_messages(party.is_inter ? root_ : party, step, awaited_);
    } else if (what < 34) {
      perform_in_loop(draw_recipe(party, Mode::blocking, step).plain().on(Kind::host), 8);
    } else if (what < 60) {
      perform(draw_recipe(party, Mode::blocking, step));
    } else if (what < 85) {
      const auto call = std::make_shared<Call>(draw_recipe(party, Mode::nonblocking, step));
      start(call);
      if (step.own.one_in(2)) call->free_types_and_operation();
    } else {
      std::shared_ptr<Call>& call = persistent_.at(step.shared.below(persistent_.size()));
      if (!call || step.shared.one_in(3)) call = std::make_shared<Call>(draw_recipe(party, Mode::persistent, step));
      while (call->is_active) complete_some(step.own);
      start(call);
    }
  }

  static Recipe draw_recipe(const Party& party, Mode mode, Step& step) {
    const Op op = step.shared.pick(chosen_ops(party));
    const std::size_t bytes = draw_bytes(step.shared);
    return Recipe::draw(party, op, mode, bytes, step.shared.next() % 1'000'000'000);
  }

  void start(const std::shared_ptr<Call>& call) {
    call->start();
    call->is_active = true;
    const bool keeps_request = call->recipe.mode == Mode::persistent;
    awaited_.push_back(
        {keeps_request ? call->request : std::exchange(call->request, MPI_REQUEST_NULL), [call](const MPI_Status&) {
           call->is_active = false;
           call->verify();
         }});
  }

  [[nodiscard]] Party draw_party(Step& step) const {
    MPI_Comm comm = MPI_COMM_NULL;
    const std::size_t how = step.shared.below(6);
    if (how == 0) {
      MPI_Comm_dup(root_.comm, &comm);
    } else if (how == 1) {
      const Party half = split(rank() % 2, rank());
      // Its leaders' messages must meet no wildcard.
      const Party bridge = split(0, rank());
      MPI_Intercomm_create(half.comm, 0, bridge.comm, 1 - rank() % 2, 0, &comm);
    } else {
      return split(static_cast<int>(step.own.below(how - 1) / 2), static_cast<int>(step.own.below(4)));
    }
    return Party::owning(comm);
  }

  [[nodiscard]] Party split(int colour, int key) const {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(root_.comm, colour, key, &comm);
    return Party::owning(comm);
  }

  // Frees its communicator now, whatever is pending on it.
  void replace(Party& party, Party next) const {
    if (party.comm != root_.comm) MPI_Comm_free(party.owner.get());
    party = std::move(next);
  }

  void complete_some(Dice& own) {
    const Form form = own.pick(all_forms);
    own.shuffle(awaited_);
    std::vector<MPI_Request> requests(1 + own.below(awaited_.size()));
    for (std::size_t at = 0; at < requests.size(); ++at) requests[at] = awaited_[at].request;
    describe(std::string{form.name} + " of " + std::to_string(requests.size()) + " requests");
    const Completion done = complete(form, requests, 0, true);
    REQUIRE(done.result == MPI_SUCCESS && !done.indices.empty());
    for (std::size_t at = 0; at < done.indices.size(); ++at) {
      std::exchange(awaited_.at(done.indices[at]).conclude, nullptr)(done.statuses[at]);
    }
    std::erase_if(awaited_, [](const Awaited& one) { return !one.conclude; });
  }

  Party root_;
  Dice dice_;
  bool has_windows_;
  std::array<Party, 4> parties_;
  std::array<std::shared_ptr<Call>, 4> persistent_;
  std::optional<ModelledWindow> window_;
  std::vector<Awaited> awaited_;
};

void run_lanes() {
  const std::uint64_t seed = std::stoull(option("seed", "0")) * 1000;
  const int steps = std::stoi(option("steps", "1000"));
  std::vector<Party> roots;
  for (int lane = 1; lane < std::stoi(option("lanes", "1")); ++lane) roots.push_back(Party::duplicate());
  std::vector<std::jthread> threads;
  threads.reserve(roots.size());
  for (const Party& root : roots) {
    threads.emplace_back([&, lane = threads.size() + 1] { RandomProgram{root, seed + lane}.run(steps); });
  }
  RandomProgram{Party::world(), seed}.run(steps);
}

// Those of Open MPI's objects that it numbers as it makes them.
std::ptrdiff_t count_handles() {
  std::ptrdiff_t count = 0;
  for (MPI_Fint number = 0; number < 4096; ++number) {
    // Open MPI 5 itself leaks a group with each intercommunicator.
    const void* const group = OMPI_MAJOR_VERSION < 5 ? MPI_Group_f2c(number) : nullptr;
    const std::array<const void*, 5> handles{MPI_Comm_f2c(number), group, MPI_Op_f2c(number), MPI_Win_f2c(number),
                                             MPI_Info_f2c(number)};
    count += std::ssize(handles) - std::ranges::count(handles, nullptr);
  }
  return count;
}

void a_random_program() {
  const std::ptrdiff_t before = count_handles();
  run_lanes();
  meet();
  CHECK_EQUAL(count_handles(), before);
}

}  // namespace

std::vector<Group> stress_groups() { return {{"", {SCENARIO(a_random_program)}}}; }

}  // namespace scenario
