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

class Requested final : public Exchange {
 public:
  Requested(Office& office, Requests& requests) : Exchange{office}, requests_{requests} {}

  // Starts the exchange, which from then on lives until it has ended and its request has been freed.
  static int hand_out(std::unique_ptr<Requested> exchange, MPI_Request* request);

  void end(std::exception_ptr unexpected) noexcept override;

 private:
  friend class Requests;

  static int on_free(void* self);

  Requests& requests_;
  MPI_Request handle_ = MPI_REQUEST_NULL;
  Requested* next_freed_ = nullptr;
};

struct Persistent {
  Message message;               // holds the handles
  std::optional<SendMode> mode;  // none for a receive
  MPI_Request active = MPI_REQUEST_NULL;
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

  void add_persistent(MPI_Request handle, Persistent persistent);
  // Null for any other request. It stays until that request is freed.
  Persistent* persistent(MPI_Request handle);

  // Makes one of Open MPI's calls on `requests`, and then raises the failure of any exchange that it completed. `tally`
  // is null for a call that completes one request at most.
  template <typename Call>
  int complete(MPI_Request* requests, int count, const Tally* tally, const Call& call) {
    Completion completion{*this, {requests, requests != nullptr && count > 0 ? static_cast<std::size_t>(count) : 0}};
    return completion.finish(call(), tally);
  }

  int free(MPI_Request* request);

  // Deletes the exchanges that ended after their requests were freed.
  void sweep();

 private:
  friend class Requested;

  class Completion {
   public:
    Completion(Requests& owner, std::span<MPI_Request> requests);
    int finish(int outcome, const Tally* tally);

   private:
    struct StandIn {
      std::size_t index;
      MPI_Request handle;
      Persistent* persistent;
    };

    void write_error(const Tally& tally, std::size_t index, int error) const;

    Requests& owner_;
    std::span<MPI_Request> requests_;
    std::vector<StandIn> stand_ins_;
    // The handles as Open MPI was given them. Most calls have one, and allocate nothing.
    MPI_Request only_ = MPI_REQUEST_NULL;
    std::vector<MPI_Request> several_;
    Requested* outer_freed_;
  };

  Office& office_;
  std::unordered_map<MPI_Request, Persistent> persistent_;
  std::vector<std::unique_ptr<Requested>> orphans_;
  // These spare most calls the lock, which does the ordering.
  std::atomic<bool> any_persistent_ = false;
  std::atomic<bool> any_orphans_ = false;
};

}  // namespace trimtab
