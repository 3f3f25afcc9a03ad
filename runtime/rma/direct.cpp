// The protocols in which the origin does all the work, and the target need not be in MPI.
#include "core/descriptor.hpp"
#include "rma/apply.hpp"
#include "rma/protocols.hpp"

namespace trimtab::rma {
namespace {

// Packing a piece hides behind moving the one before.
constexpr std::size_t direct_depth = 2;

// A piece of one of the caller's buffers, packed where `device` reaches it, or the CPU if that is null. It is the
// buffer's own memory where that will do.
class StandIn {
 public:
  StandIn(Endpoint& own, Piece piece) : own_{own}, piece_{piece} {}

  void place(Pool& pool, Device* device, std::size_t alignment, const std::byte* taken = nullptr) {
    const Buffer& buffer = own_.buffer();
    spot_ = {displace(buffer.first_byte(), static_cast<std::ptrdiff_t>(piece_.offset)), buffer.location.kind};
    if (buffer.is_dense() && is_within_reach(device) && reinterpret_cast<std::uintptr_t>(spot_.data) % alignment == 0 &&
        spot_.data != taken) {
      return;
    }
    if (device != nullptr && own_.mover() == device) copy_ = pool.on_device(piece_.bytes, *device);
    if (!copy_) copy_ = pool.on_host(piece_.bytes, device != nullptr ? device : own_.mover());
    spot_ = spot_of(copy_);
  }

  [[nodiscard]] Spot spot() const { return spot_; }

  Task move(Direction direction) {
    if (copy_) co_await own_.move(direction, piece_, spot_);
    own_.throw_failure();
  }

 private:
  [[nodiscard]] bool is_within_reach(const Device* device) const {
    return own_.mover() == device || own_.buffer().location.kind == MemoryKind::pinned;
  }

  Endpoint& own_;
  Piece piece_;
  Spot spot_;
  Scratch copy_;
};

// Runs work(operands) on one piece of the caller's buffers.
template <typename Work>
Task with_stand_ins(Passage& passage, Piece piece, Device* device, Work work) {
  const Effect& effect = passage.effect_on(piece);
  StandIn given{passage.origin, piece};
  StandIn fetched{passage.result, piece};
  if (effect.has_operand()) {
    given.place(passage.station.pool, device, effect.alignment());
    co_await given.move(Direction::out);
  }
  // Programs pass one variable as both operand and result, though MPI forbids it.
  if (effect.fetches) fetched.place(passage.station.pool, device, 1, given.spot().data);
  const Operands operands{given.spot(), fetched.spot()};
  co_await work(operands);
  if (effect.fetches) co_await fetched.move(Direction::in);
}

// One copy or kernel, whatever the two datatypes. Leaves `is_done` alone if it cannot be had.
Task copy_within_one_gpu(Passage& passage, bool& is_done) {
  const Access& access = passage.access;
  Endpoint& own = access.effect.fetches ? passage.result : passage.origin;
  if (own.mover() != access.target.location.device) co_return;
  const std::optional<HeldRegion> window = region_of(access.target, passage.station.pool);
  if (!window) co_return;
  own.prefer_kernels(passage.parameters.kernel != 0);
  try {
    const Direction direction = access.effect.fetches ? Direction::in : Direction::out;
    co_await own.move(direction, access.bytes, window->region, access.target.is_dense());
  } catch (const Withdrawal&) {
    co_return;
  }
  own.throw_failure();
  is_done = true;
}

void expect_copied(bool is_copied) {
  if (!is_copied) throw Error{Fault::environment, "cross-memory attach failed: {}", errno_text()};
}

Task apply_by_cma(Passage& passage, Piece piece, Operands operands) {
  CrossMemory& memory = *passage.station.node->cross_memory();
  const Effect& effect = passage.effect_on(piece);
  const int peer = passage.target.member.node_rank;
  std::byte* const remote = passage.access.target.first_byte() + piece.offset;
  Board::Update update{*passage.target.board};
  if (effect.is_atomic()) co_await update.begin();
  if (effect.fetches) expect_copied(memory.read(peer, operands.fetched.data, remote, piece.bytes));
  if (effect.change == Change::replace) {
    expect_copied(memory.write(peer, remote, operands.given.data, piece.bytes));
  } else if (effect.has_operand()) {
    const Scratch present = passage.station.pool.on_host(piece.bytes);
    expect_copied(memory.read(peer, present.data(), remote, piece.bytes));
    if (combine(effect, present.data(), operands.given.data, piece.bytes)) {
      expect_copied(memory.write(peer, remote, present.data(), piece.bytes));
    }
  }
}

}  // namespace

Task pass_by_ipc(Passage& passage) {
  const Access& access = passage.access;
  const bool by_kernel = passage.parameters.kernel != 0;
  Endpoint window{passage.station, access.target};
  window.throw_failure();
  if (!access.effect.is_atomic()) {
    bool is_done = false;
    co_await copy_within_one_gpu(passage, is_done);
    if (is_done) co_return;
    window.prefer_kernels(by_kernel);
  }
  const auto move = [&](Piece piece) {
    const Application how{passage.station.pool, window, *passage.target.board, passage.effect_on(piece), by_kernel};
    return with_stand_ins(passage, piece, window.device(),
                          [how, piece](Operands operands) { return apply(how, piece, operands); });
  };
  co_await passage.in_pieces(direct_depth, move);
}

Task pass_by_cma(Passage& passage) {
  return passage.in_pieces(direct_depth, [&passage](Piece piece) {
    return with_stand_ins(passage, piece, nullptr,
                          [&passage, piece](Operands operands) { return apply_by_cma(passage, piece, operands); });
  });
}

}  // namespace trimtab::rma
