#include "memory/cuda/codec_kernels.hpp"

#include <array>

#include "core/error.hpp"
#include "memory/codec_format.hpp"

extern "C" const char trimtab_codec_image[];  // NOLINT(*-avoid-c-arrays)

namespace trimtab {

CodecKernels::CodecKernels(const CudaLibrary& cuda) : cuda_{cuda} {
  cuda.check(cuda.cuModuleLoadData(&module_, trimtab_codec_image), "load trimtab's codec");
  const auto load = [&](const char* name) {
    CUfunction kernel = nullptr;
    cuda.check(cuda.cuModuleGetFunction(&kernel, module_, name), "load a kernel of the codec");
    return kernel;
  };
  encode_ = {load("trimtab_encode_f32"), load("trimtab_encode_f64")};
  decode_ = {load("trimtab_decode_f32"), load("trimtab_decode_f64")};
}

template <typename Job>
void CodecKernels::launch(const ByWord& kernels, Job& job, CUstream stream) const {
  ensure(job.word_bytes == 4 || job.word_bytes == 8, "the codec's words have 4 or 8 bytes");
  ensure((device_address(job.plain) | device_address(job.encoded)) % codec_alignment == 0,
         "the codec's GPU buffers are aligned");
  const bool floats = job.word_bytes == 4;
  const std::size_t tiles =
      floats ? codec::Tiling<std::uint32_t>{job.bytes}.tiles() : codec::Tiling<std::uint64_t>{job.bytes}.tiles();
  std::array<void*, 1> parameters{&job};
  cuda_.check(cuda_.cuLaunchKernel(floats ? kernels.floats : kernels.doubles, static_cast<unsigned>(tiles), 1, 1,
                                   codec::tile_groups, 1, 1, 0, stream, parameters.data(), nullptr),
              "launch the codec");
}

void CodecKernels::encode(Encoding job, CUstream stream) const { launch(encode_, job, stream); }
void CodecKernels::decode(Decoding job, CUstream stream) const { launch(decode_, job, stream); }

}  // namespace trimtab
