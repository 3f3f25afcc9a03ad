// The handles that the application holds for trimtab's work.
//
// A running exchange is one of Open MPI's generalized requests, so Open MPI's own calls wait for it among any others. A
// persistent request is one of Open MPI's that is never started; while it is active, those calls are shown the request
// of its present run instead.
#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "api/p2p/exchange.hpp"
#include "api/p2p/office.hpp"

namespace trimtab {

class Requests;

// It lives until it has ended and its request has been completed or freed.
class Requested final : public Exchange {
 public:
  Requested(Office& office, Requests& requests) : Exchange{office}, requests_{requests} {}

  void end(std::exception_ptr unexpected) noexcept override;
  [[nodiscard]] bool is_idle() const override { return !outgoing && incoming->unmatched != nullptr; }

 private:
  friend class Requests;

  Requests& requests_;
  MPI_Request handle_ = MPI_REQUEST_NULL;
  std::unique_ptr<Requested> self_;  // set if its request is freed before it has ended
};

struct Persistent {
  Message message;
  Holds<MPI_Comm>::Hold comm_hold;
  std::optional<SendMode> mode;  // none for a receive
  MPI_Request active = MPI_REQUEST_NULL;
  Requested* exchange = nullptr;  // the present run's, unless that is Open MPI's alone
};

// Where one of the calls that complete several requests says what became of them.
struct Tally {
  MPI_Status* statuses = MPI_STATUSES_IGNORE;
  // For Waitsome and Testsome. Otherwise there is a status for every request.
  const int* count = nullptr;
  const int* indices = nullptr;
};

class Requests {
 public:
  explicit Requests(Office& office) : office_{office} {}
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  ~Requests();

  // Starts the exchange.
  int hand_out(std::unique_ptr<Requested> exchange, MPI_Request* request);

  void add_persistent(MPI_Request handle, Persistent persistent);
  // Null for any other request. It stays until that request is freed.
  Persistent* persistent(MPI_Request handle);
  void activate(Persistent& persistent, MPI_Request run);

  // Makes one of Open MPI's calls on `requests`, and then raises the failure of any exchange that it completed. `tally`
  // is null for a call that completes one request at most.
  template <typename Call>
  int complete(MPI_Request* requests, int count, const Tally* tally, const Call& call) {
    std::vector<Claim> claims =
        claim({requests, requests != nullptr && count > 0 ? static_cast<std::size_t>(count) : 0});
    office_.engine.advance();
    const int outcome = call();
    return claims.empty() ? outcome : settle(claims, {requests, static_cast<std::size_t>(count)}, outcome, tally);
  }

  int cancel(MPI_Request* request);
  int free(MPI_Request* request);

  // Deletes the exchanges that ended after their requests were freed.
  void sweep();

 private:
  friend class Requested;
  using Running = std::unordered_map<MPI_Request, std::unique_ptr<Requested>>;

  // One of trimtab's requests, for the length of a call. It is out of `running_` meanwhile, as Open MPI may free its
  // handle and give it to another thread.
  struct Claim {
    std::size_t index;
    MPI_Request handle;  // the application's
    Persistent* persistent;
    Running::node_type entry;
  };

  std::vector<Claim> claim(std::span<MPI_Request> requests);
  int settle(std::span<Claim> claims, std::span<MPI_Request> requests, int outcome, const Tally* tally);

  Office& office_;
  Running running_;
  std::unordered_map<MPI_Request, Persistent> persistent_;
  std::vector<std::unique_ptr<Requested>> orphans_;
  std::atomic<bool> any_orphans_ = false;  // spares most calls the lock, which does the ordering
};

}  // namespace trimtab
