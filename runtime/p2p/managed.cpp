// Each end leaves its managed pages where they are: the CPU moves those on the host, and the GPU those on the GPU. The
// chunks then take the shortest way between the two places.
#include <vector>

#include "p2p/protocols.hpp"
#include "p2p/rendezvous.hpp"
#include "transport/withdrawal.hpp"

namespace trimtab {

Task fetch_managed(Rendezvous& call) {
  call.order.follow_pages = true;
  co_await call.own.follow_pages();

  const Party& sender = call.offer.sender;
  std::vector<Task (*)(Rendezvous&)> shortcuts;
  if (call.on_one_node && sender.on_gpu && call.receiver.on_gpu && sender.ipc && call.receiver.ipc) {
    shortcuts.push_back(fetch_by_ipc_bounce);
  }
  if (call.on_one_node && call.station.staging != nullptr) shortcuts.push_back(fetch_by_shared_pipeline);
  for (const auto fetch : shortcuts) {
    try {
      co_await fetch(call);
      co_return;
    } catch (const Withdrawal& withdrawal) {
      report_shortage(call.station, withdrawal);
    }
  }
  co_await fetch_by_pipeline(call);
}

}  // namespace trimtab
