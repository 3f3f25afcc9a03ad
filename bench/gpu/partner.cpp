#include "bench/gpu/partner.hpp"

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>

#include "bench/gpu/rig.hpp"
#include "core/error.hpp"

namespace trimtab::gpu_bench {
namespace {

enum class Verb : std::uint8_t { offer, find_in_offer, find_behind };

template <typename Message>
bool send_whole(const Descriptor& socket, const Message& message) {
  return ::send(socket.get(), &message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

template <typename Message>
bool receive_whole(const Descriptor& socket, Message& message) {
  ssize_t received = 0;
  do {
    received = ::recv(socket.get(), &message, sizeof message, 0);
  } while (received < 0 && errno == EINTR);
  return received == sizeof message;
}

}  // namespace

IpcHandle exported(Device& device, const Allocation& allocation) {
  const std::optional<IpcHandle> handle = device.export_memory(allocation);
  if (!handle) throw Error{Fault::cannot_run, "the GPU refuses to export memory"};
  return *handle;
}

std::byte* opened(Device& device, const IpcHandle& handle) {
  std::byte* const mapping = device.open(handle);
  if (mapping == nullptr) throw Error{Fault::cannot_run, "the GPU refuses to open another process's memory"};
  return mapping;
}

struct Partner::Question {
  Verb verb = Verb::offer;
  std::size_t bytes = 0;
  std::uint64_t seed = 0;
  IpcHandle handle{};
};

struct Partner::Answer {
  IpcHandle handle{};
  bool found = false;
  std::array<char, 200> failure{};
};

class Partner::Server {
 public:
  void serve(const Descriptor& socket) {
    for (Question question; receive_whole(socket, question);) {
      Answer answer;
      try {
        answer = answer_to(question);
      } catch (const std::exception& error) {
        std::string_view{error.what()}.copy(answer.failure.data(), answer.failure.size() - 1);
      }
      if (!send_whole(socket, answer)) return;
    }
  }

 private:
  Answer answer_to(const Question& question) {
    if (driver_ == nullptr) driver_ = load_driver();
    if (driver_ == nullptr) throw Error{Fault::environment, "it sees no GPU"};
    if (!rig_) rig_.emplace(*driver_, driver_->start(0));
    const Bytes content = noise(question.bytes, question.seed);
    if (question.verb == Verb::offer) {
      rig_->release_all();
      offered_ = rig_->holding(MemoryKind::device, content);
      return {.handle = exported(rig_->device(), rig_->locate(offered_).allocation)};
    }
    if (question.verb == Verb::find_in_offer) return {.found = rig_->read(offered_, question.bytes) == content};
    std::byte* const mapping = opened(rig_->device(), question.handle);
    const bool found = rig_->read(mapping, question.bytes) == content;
    rig_->device().close(mapping);
    return {.found = found};
  }

  std::unique_ptr<Driver> driver_;
  std::optional<Rig> rig_;
  std::byte* offered_ = nullptr;
};

Partner::Partner() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error{Fault::environment, "cannot connect to a second process: {}", errno_text()};
  }
  socket_ = Descriptor{ends[0]};
  const Descriptor far_end{ends[1]};
  process_ = ::fork();
  if (process_ < 0) throw Error{Fault::environment, "cannot start a second process: {}", errno_text()};
  if (process_ == 0) {
    socket_ = Descriptor{};
    Server{}.serve(far_end);
    ::_exit(0);
  }
  const timeval patience{.tv_sec = 120};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

// The partner quits when the socket closes.
Partner::~Partner() {
  socket_ = Descriptor{};
  ::waitpid(process_, nullptr, 0);
}

Partner::Answer Partner::ask(const Question& question) {
  Answer answer;
  if (!send_whole(socket_, question) || !receive_whole(socket_, answer)) {
    ::kill(process_, SIGKILL);
    throw Error{Fault::environment, "the second process, for IPC, stopped answering"};
  }
  if (answer.failure[0] != 0) throw Error{Fault::cannot_run, "in the second process: {}", answer.failure.data()};
  return answer;
}

IpcHandle Partner::offer(std::size_t bytes, std::uint64_t seed) { return ask({Verb::offer, bytes, seed}).handle; }

bool Partner::finds_in_offer(std::size_t bytes, std::uint64_t seed) {
  return ask({Verb::find_in_offer, bytes, seed}).found;
}

bool Partner::finds_behind(const IpcHandle& handle, std::size_t bytes, std::uint64_t seed) {
  return ask({Verb::find_behind, bytes, seed, handle}).found;
}

}  // namespace trimtab::gpu_bench
