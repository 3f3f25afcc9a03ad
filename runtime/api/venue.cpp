#include "api/venue.hpp"

#include <utility>
#include <vector>

#include "coll/consultation.hpp"

namespace trimtab {
namespace {

Task open_then(Venue& venue, Task then) {
  co_await venue.open();
  Task next = std::move(then);
  co_await next;
}

Task let_go(std::shared_ptr<void> token, std::optional<Group::Turn> turn) {
  turn.reset();
  token.reset();
  co_return;
}

}  // namespace

Venue::~Venue() {
  if (own_group_) services_.world.complete(own_group_->close());
}

bool Venue::enter(Form form) {
  if (!std::exchange(comm_->is_introduced, true)) introduction_.emplace(*comm_->group, comm_->handle);
  if (form == Form::persistent) {
    own_group_ = std::make_unique<Group>(services_.resources, comm_->group->world_ranks(), comm_->rank);
    turn_.emplace(*comm_->group);
  }
  return !is_open();
}

std::optional<Holds<MPI_Comm>::Hold> Venue::hold_while_opening() const {
  const Engine::Lock lock{services_.engine};
  if (!introduction_) return {};
  return Holds<MPI_Comm>::Hold{services_.handles.comm_holds, comm_->handle};
}

Task Venue::mark_opening(std::optional<Group::Turn> turn) const {
  const auto token = std::make_shared<bool>();
  const Engine::Lock lock{services_.engine};
  if (introduction_) comm_->unowned_opening = token;
  return let_go(token, std::move(turn));
}

Task Venue::open() {
  co_await Until{[this] { return !introduction_ || introduction_->is_over(); }};
  introduction_.reset();
  if (!own_group_) co_return;
  co_await Until{[this] { return turn_ && turn_->has_come(); }};
  if (comm_->group->facts().messages) {
    const Group::Card own = own_group_->draw_card();
    std::vector<Group::Card> cards;
    co_await share_with_all(*comm_->group, own, cards);
    own_group_->open(cards);
  }
  turn_.reset();
}

void open_in_background(CollectiveServices& services, const std::shared_ptr<Venue>& venue, Task then, JobLine* line) {
  MPI_Request request = MPI_REQUEST_NULL;
  services.requests.hand_out(
      std::make_unique<CollectiveWork>(services.engine, venue, open_then(*venue, std::move(then)), line), &request);
  services.requests.free(&request);
}

// Open MPI takes the steps of MPI_Comm_idup from its progress loop, as non-blocking collectives on the parent. Any
// other one there may come before a step on one rank and after it on another.
void make_way_for_duplication(CollectiveServices& services, Communicator& comm) {
  comm.has_been_duplicated_later = true;
  if (!comm.is_served || comm.is_introduced) return;
  const auto venue = std::make_shared<Venue>(services, comm);
  venue->enter(Form::nonblocking);
  open_in_background(services, venue, venue->mark_opening(Group::Turn{*comm.group}));
}

}  // namespace trimtab
