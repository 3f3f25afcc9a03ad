#include "memory/cuda/timeline.hpp"

#include <algorithm>

namespace trimtab {
namespace {

// A kernel that fails never raises its flag, and only the driver knows.
constexpr unsigned flag_polls_per_query = 4096;

}  // namespace

Timeline::Timeline(const CudaLibrary& cuda, CUcontext context, CUstream stream, std::uint64_t& flag)
    : cuda_{cuda}, context_{context}, stream_{stream}, flag_address_{device_address(&flag)}, flag_{flag} {
  flag_.store(0);
}

void Timeline::destroy_events() {
  advance_to(newest_);
  for (CUevent event : spare_events_) cuda_.cuEventDestroy(event);
  spare_events_.clear();
}

Timeline::Work::Work(Timeline& timeline)
    : timeline_{timeline}, lock_{timeline.mutex_}, scope_{timeline.cuda_, timeline.context_} {
  if (timeline.newest_needs_mark_ && !timeline.has_passed(timeline.newest_)) timeline.mark_newest();
  ++timeline.newest_;
  timeline.newest_raises_flag_ = timeline.newest_needs_mark_ = false;
}

void Timeline::Work::wait_for(CUstream other) const {
  const CudaLibrary& cuda = timeline_.cuda_;
  CUevent event = timeline_.spare_event();
  cuda.check(cuda.cuEventRecord(event, other), "order after another stream");
  cuda.check(cuda.cuStreamWaitEvent(timeline_.stream_, event, 0), "order after another stream");
  // CUDA does not say whether a stream that holds only a wait counts as idle.
  timeline_.mark_newest();
}

// It stays among the spare ones until a mark takes it.
CUevent Timeline::spare_event() {
  if (spare_events_.empty()) {
    CUevent event = nullptr;
    cuda_.check(cuda_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event");
    spare_events_.push_back(event);
  }
  return spare_events_.back();
}

void Timeline::mark_newest() {
  CUevent event = nullptr;
  if (!newest_raises_flag_) {
    event = spare_event();
    cuda_.check(cuda_.cuEventRecord(event, stream_), "record an event");
    spare_events_.pop_back();
  }
  marks_.push_back({newest_, event});
}

void Timeline::advance_to(Fence fence) {
  if (has_passed(fence)) return;
  for (; !marks_.empty() && marks_.front().fence <= fence; marks_.pop_front()) {
    if (marks_.front().event != nullptr) spare_events_.push_back(marks_.front().event);
  }
  idle_polls_ = 0;
  done_.store(fence, std::memory_order_release);
}

Device::Fence Timeline::fence(bool is_urgent) {
  const std::scoped_lock lock{mutex_};
  newest_needs_mark_ = marks_.empty() || marks_.back().fence != newest_;
  if (is_urgent && writes_flag_ && newest_needs_mark_ && !newest_raises_flag_ && !has_passed(newest_)) {
    const ContextScope scope{cuda_, context_, std::nothrow};
    // Not every GPU can.
    writes_flag_ = newest_raises_flag_ =
        scope.is_entered() && cuda_.cuStreamWriteValue64(stream_, flag_address_, newest_, 0) == CUDA_SUCCESS;
  }
  return newest_;
}

bool Timeline::reached(Fence fence) {
  if (has_passed(fence)) return true;
  const std::scoped_lock lock{mutex_};
  advance_to(flag_.load(std::memory_order_acquire));
  if (has_passed(fence)) return true;

  const auto mark = std::ranges::lower_bound(marks_, fence, {}, &Mark::fence);
  CUevent event = mark != marks_.end() ? mark->event : nullptr;
  const bool by_flag = mark != marks_.end() ? event == nullptr : newest_raises_flag_;
  if (by_flag && ++idle_polls_ % flag_polls_per_query != 0) return false;

  const ContextScope scope{cuda_, context_};
  const CUresult result = event != nullptr ? cuda_.cuEventQuery(event) : cuda_.cuStreamQuery(stream_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  cuda_.check(result, "finish a copy or a kernel");
  advance_to(event != nullptr ? mark->fence : newest_);
  return true;
}

}  // namespace trimtab
