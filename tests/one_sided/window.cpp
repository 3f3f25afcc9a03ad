#include "tests/one_sided/window.hpp"

#include <algorithm>
#include <cstdlib>

namespace scenario {
namespace {

thread_local int* handled_window_errors = nullptr;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void handle_window_error(MPI_Win* /*window*/, int* status, ...) {
  if (handled_window_errors == nullptr) report_error(*status);
  if (handled_window_errors != nullptr) ++*handled_window_errors;
}

MPI_Group group_of_one(int member) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &member, &group);
  MPI_Group_free(&world);
  return group;
}

}  // namespace

Allotment::Allotment(Kind kind, std::size_t bytes) : kind_{gpu() != nullptr ? kind : Kind::host} {
  if (bytes == 0) return;
  if (kind_ == Kind::host) {
    memory_ = {static_cast<std::byte*>(std::malloc(bytes)), std::free};
  } else {
    memory_ = {gpu()->allocate(kind, bytes), [kind](std::byte* memory) {
                 if (kind != Kind::mapped) gpu()->release(kind, memory);
               }};
  }
  write(Bytes(bytes));
}

MPI_Aint Allotment::address() const {
  MPI_Aint address = 0;
  MPI_Get_address(data(), &address);
  return address;
}

void Allotment::write(const Bytes& content, std::size_t offset) const {
  if (kind_ == Kind::host) {
    std::ranges::copy(content, data() + offset);
  } else if (!content.empty()) {
    gpu()->write(data() + offset, content.data(), content.size());
  }
}

Bytes Allotment::read(std::size_t bytes, std::size_t offset) const {
  if (kind_ == Kind::host || bytes == 0) return {data() + offset, data() + offset + bytes};
  Bytes content(bytes);
  gpu()->read(content.data(), data() + offset, bytes);
  return content;
}

TestWindow::TestWindow(Kind kind, std::size_t bytes, Flavour flavour, MPI_Comm comm)
    : comm_{comm}, block_{kind, std::size_t{0}}, bases_(size(comm)) {
  // Injected faults spare the program's allocations, but not the library's.
  if (flavour == Flavour::allocate && !option("faults").empty()) flavour = Flavour::create;
  if (flavour != Flavour::allocate) block_ = {kind, bytes};
  const auto length = static_cast<MPI_Aint>(bytes);
  if (flavour == Flavour::create) {
    MPI_Win_create(block_.data(), length, 1, MPI_INFO_NULL, comm, &handle);
  } else if (flavour == Flavour::allocate) {
    if (gpu() == nullptr || kind == Kind::pinned) kind = Kind::host;
    kind = std::min(kind, Kind::device);
    if (kind != Kind::host) static_cast<void>(Allotment{kind, 1});  // so that this thread has a GPU
    MPI_Info info = hint("trimtab_memory", name_of(kind));
    std::byte* base = nullptr;
    MPI_Win_allocate(length, 1, info, comm, static_cast<void*>(&base), &handle);
    MPI_Info_free(&info);
    block_ = {kind, base};
    block_.write(Bytes(bytes));
  } else {
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &handle);
    MPI_Win_attach(handle, block_.data(), length);
    const MPI_Aint own = block_.address();
    MPI_Allgather(&own, 1, MPI_AINT, bases_.data(), 1, MPI_AINT, comm);
  }
  REQUIRE(handle != MPI_WIN_NULL);
  watch_errors(handle);
  MPI_Barrier(comm);
}

TestWindow::~TestWindow() {
  if (handle != MPI_WIN_NULL) MPI_Win_free(&handle);
  CHECK(handle == MPI_WIN_NULL);
}

void TestWindow::fill(const Bytes& content) const {
  block_.write(content);
  MPI_Barrier(comm_);
}

void TestWindow::expect(const Bytes& content, Place place) const {
  MPI_Barrier(comm_);
  const Bytes actual = block_.read(content.size());
  const auto same = std::ranges::mismatch(actual, content).in1 - actual.begin();
  check(actual == content, "the window is wrong from offset " + std::to_string(same), place);
}

void TestWindow::ring_epoch(Closing closing, const std::function<void(MPI_Request*)>& access,
                            const std::function<void()>& completed) const {
  const int target = next_rank();
  if (closing == Closing::fence) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, handle);
    access(nullptr);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, handle);
    completed();
  } else if (closing == Closing::complete || closing == Closing::test) {
    std::array groups{group_of_one(previous_rank()), group_of_one(target)};
    MPI_Win_post(groups[0], 0, handle);
    MPI_Win_start(groups[1], 0, handle);
    for (MPI_Group& group : groups) MPI_Group_free(&group);
    access(nullptr);
    MPI_Win_complete(handle);
    completed();
    if (closing == Closing::complete) MPI_Win_wait(handle);
    for (int ended = 0; closing == Closing::test && ended == 0;) MPI_Win_test(handle, &ended);
  } else if (closing == Closing::unlock) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, handle);
    access(nullptr);
    MPI_Win_unlock(target, handle);
    completed();
  } else {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock_all(closing == Closing::flush ? MPI_MODE_NOCHECK : 0, handle);
    access(closing == Closing::request ? &request : nullptr);
    if (request != MPI_REQUEST_NULL) {
      wait(request);
    } else if (closing == Closing::flush_local) {
      rank() % 2 == 0 ? MPI_Win_flush_local(target, handle) : MPI_Win_flush_local_all(handle);
    } else if (closing != Closing::unlock_all) {
      rank() % 2 == 0 ? MPI_Win_flush_all(handle) : MPI_Win_flush(target, handle);
    }
    if (closing != Closing::unlock_all) completed();
    MPI_Win_unlock_all(handle);
    if (closing == Closing::unlock_all) completed();
  }
}

bool open_mpi_makes_windows() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Win window = MPI_WIN_NULL;
  const auto create = beneath_the_layer(PMPI_Win_create_dynamic, "PMPI_Win_create_dynamic");
  const bool is_made = create(MPI_INFO_NULL, comm, &window) == MPI_SUCCESS;
  if (is_made) beneath_the_layer(PMPI_Win_free, "PMPI_Win_free")(&window);
  MPI_Comm_free(&comm);
  return is_made;
}

void watch_errors(MPI_Win window) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(handle_window_error, &handler);
  MPI_Win_set_errhandler(window, handler);
  MPI_Errhandler_free(&handler);
}

void expect_error(int error_class, const std::function<int()>& call, Place place) {
  int handled = 0;
  handled_window_errors = &handled;
  const int status = call();
  handled_window_errors = nullptr;
  check_equal(class_of(status), error_class, "the error class", place);
  check_equal(handled, 1, "the number of calls of the error handler", place);
}

Kind kind_named(const std::string& name) {
  if (name == "mixed") return rank() % 2 == 0 ? Kind::device : Kind::host;
  const auto* const found = std::ranges::find(kind_names, name);
  REQUIRE(found != kind_names.end());
  return static_cast<Kind>(found - kind_names.begin());
}

void for_window_kinds(const std::function<void(Kind own, const std::string& name)>& attempt) {
  for (const std::string& name : split_at(',', option("windows", "device,managed,mixed,host"))) {
    describe("a window of " + name + " memory");
    attempt(kind_named(name), name);
  }
}

MPI_Info hint(const char* key, const std::string& value) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value.c_str());
  return info;
}

}  // namespace scenario
