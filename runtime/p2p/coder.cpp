#include "p2p/coder.hpp"

#include <cstdint>
#include <cstring>
#include <new>

#include "core/error.hpp"
#include "memory/codec.hpp"

namespace trimtab {
namespace {

bool is_worth_decoding(std::size_t encoded_bytes, std::size_t bytes) { return encoded_bytes < bytes - bytes / 16; }

}  // namespace

Coder::Coder(Station& station, Endpoint& own, std::size_t word_bytes)
    : pool_{station.pool},
      own_{own},
      gpu_{own.mover() != nullptr && own.mover()->identity().has_kernels ? own.mover() : nullptr},
      word_bytes_{word_bytes} {}

// Each chunk that does not shrink doubles the number that go uncoded after it.
Task Coder::encode(Piece piece, Spot lane, std::size_t& bytes) {
  if (chunks_to_skip_ > 0) {
    --chunks_to_skip_;
    co_return;
  }
  try {
    Task coding = gpu_ != nullptr ? encode_on_gpu(piece, lane, bytes) : encode_by_cpu(piece, lane, bytes);
    co_await coding;
  } catch (const std::bad_alloc&) {
    bytes = piece.bytes;
  } catch (...) {
    own_.fail(std::current_exception());
  }
  if (bytes < piece.bytes) {
    next_pause_ = 1;
  } else if (chunks_to_skip_ == 0) {
    chunks_to_skip_ = next_pause_;
    next_pause_ *= 2;
  }
}

Task Coder::encode_on_gpu(Piece piece, Spot lane, std::size_t& bytes) {
  const Scratch plain = pool_.on_device(piece.bytes, *gpu_);
  const Scratch encoded = pool_.on_device(encoded_bound(piece.bytes), *gpu_);
  const Scratch length = pool_.pinned(sizeof(std::uint64_t), *gpu_);
  if (!plain || !encoded || !length) co_return;
  co_await own_.move(Direction::out, piece, spot_of(plain));
  if (own_.failed()) co_return;
  auto* const encoded_bytes = reinterpret_cast<std::uint64_t*>(length.data());
  gpu_->encode({plain.data(), piece.bytes, word_bytes_, encoded.data(), encoded_bytes});
  co_await finished(*gpu_);
  if (!is_worth_decoding(*encoded_bytes, piece.bytes)) co_return;
  gpu_->copy({lane.data, encoded.data(), *encoded_bytes});
  co_await finished(*gpu_);
  bytes = *encoded_bytes;
}

Task Coder::encode_by_cpu(Piece piece, Spot lane, std::size_t& bytes) {
  const Scratch encoded = pool_.on_host(encoded_bound(piece.bytes));
  co_await own_.move(Direction::out, piece, lane);
  const std::size_t encoded_bytes = encode_on_host(lane.data, piece.bytes, word_bytes_, encoded.data());
  if (!is_worth_decoding(encoded_bytes, piece.bytes)) co_return;
  std::memcpy(lane.data, encoded.data(), encoded_bytes);
  bytes = encoded_bytes;
}

Task Coder::decode(Piece piece, Spot lane, std::size_t bytes) {
  if (own_.failed()) co_return;
  try {
    Scratch plain;
    if (gpu_ != nullptr) co_await decode_on_gpu(piece, lane, bytes, plain);
    if (!plain) {
      plain = pool_.on_host(piece.bytes, own_.mover());
      decode_on_host(lane.data, bytes, word_bytes_, plain.data(), piece.bytes);
    }
    co_await own_.move(Direction::in, piece, spot_of(plain));
  } catch (...) {
    own_.fail(std::current_exception());
  }
}

// Leaves `plain` empty if there is no memory.
Task Coder::decode_on_gpu(Piece piece, Spot lane, std::size_t bytes, Scratch& plain) {
  const Scratch encoded = pool_.on_device(encoded_bound(piece.bytes), *gpu_);
  const Scratch verdict = pool_.pinned(sizeof(std::uint64_t), *gpu_);
  if (encoded && verdict) plain = pool_.on_device(piece.bytes, *gpu_);
  if (!plain) co_return;
  auto* const damaged = new (verdict.data()) std::uint64_t{0};
  gpu_->copy({encoded.data(), lane.data, bytes});
  gpu_->decode({encoded.data(), bytes, word_bytes_, plain.data(), piece.bytes, damaged});
  co_await finished(*gpu_);
  if (*damaged != 0) throw Error{Fault::environment, "a compressed chunk arrived damaged"};
}

}  // namespace trimtab
