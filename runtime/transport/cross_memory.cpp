#include "transport/cross_memory.hpp"

#include <sys/uio.h>

namespace trimtab {
namespace {

// One system call moves at most 2,147,479,552 bytes, and stops short at a page that it cannot reach.
template <typename SystemCall>
bool move_all(SystemCall system_call, pid_t process, iovec local, iovec remote) {
  while (local.iov_len > 0) {
    const ssize_t moved = system_call(process, &local, 1, &remote, 1, 0);
    if (moved <= 0) return false;
    for (iovec* side : {&local, &remote}) {
      *side = {static_cast<std::byte*>(side->iov_base) + moved, side->iov_len - static_cast<std::size_t>(moved)};
    }
  }
  return true;
}

}  // namespace

bool ProcessMemory::read(int peer, std::byte* to, const std::byte* remote, std::size_t bytes) {
  return move_all(::process_vm_readv, processes_[peer], {to, bytes}, {const_cast<std::byte*>(remote), bytes});
}

bool ProcessMemory::write(int peer, std::byte* remote, const std::byte* from, std::size_t bytes) {
  return move_all(::process_vm_writev, processes_[peer], {const_cast<std::byte*>(from), bytes}, {remote, bytes});
}

}  // namespace trimtab
