#include "topology/machine.hpp"

#include <fmt/format.h>
#include <hwloc.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <utility>

#include "core/text.hpp"

namespace trimtab {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

// Only a variable keeps hwloc from loading its plugins, and with them the GPU libraries. setenv could free the array
// that another thread is reading, so `environ` points for a moment at a copy, which is never freed. Call this once.
Topology topology_without_plugins() {
  static std::string no_plugins = "HWLOC_PLUGINS_PATH=";
  static std::vector<char*> variables{no_plugins.data()};
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable)
    variables.push_back(*variable);
  variables.push_back(nullptr);

  hwloc_topology_t topology = nullptr;
  char** const original = std::exchange(environ, variables.data());
  const int status = hwloc_topology_init(&topology);
  environ = original;
  return {status == 0 ? topology : nullptr, hwloc_topology_destroy};
}

// Null if hwloc fails. The input and output devices are filtered out by default, so plugins that another user of hwloc
// has already loaded do not run either.
Topology load_topology() {
  Topology topology = topology_without_plugins();
  if (!topology) return topology;
  // A batch system confines each rank to its own cores.
  hwloc_topology_set_flags(topology.get(), HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // This component moves the thread to every core in turn, and waits for those on which other ranks spin.
  hwloc_topology_set_components(topology.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (hwloc_topology_load(topology.get()) != 0) topology.reset();
  return topology;
}

struct Processors {
  Properties properties;
  std::vector<std::vector<unsigned>> cores;  // the hardware threads of each
};

// Keeps no topology: while one lives, the application's own use of hwloc would find no plugins.
Processors survey_processors() {
  Processors found;
  const Topology owner = load_topology();
  hwloc_topology* const topology = owner.get();
  if (topology == nullptr) return found;

  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (hwloc_obj_t core = hwloc_get_obj_by_depth(topology, depth, 0); core != nullptr; core = core->next_cousin) {
    std::vector<unsigned>& threads = found.cores.emplace_back();
    for (int thread = hwloc_bitmap_first(core->cpuset); thread >= 0; thread = hwloc_bitmap_next(core->cpuset, thread)) {
      threads.push_back(static_cast<unsigned>(thread));
    }
  }
  found.properties["cores"] = std::to_string(found.cores.size());
  for (const auto& [key, type] : {std::pair{"sockets", HWLOC_OBJ_PACKAGE}, {"numa_nodes", HWLOC_OBJ_NUMANODE}}) {
    if (const int count = hwloc_get_nbobjs_by_type(topology, type); count > 0)
      found.properties[key] = std::to_string(count);
  }
  for (const auto& [key, type] : {std::pair{"l2_cache", HWLOC_OBJ_L2CACHE}, {"l3_cache", HWLOC_OBJ_L3CACHE}}) {
    const hwloc_obj* const cache = hwloc_get_obj_by_type(topology, type, 0);
    if (cache != nullptr) found.properties[key] = format_bytes(cache->attr->cache.size);
  }
  for (hwloc_obj* const holder :
       {hwloc_get_root_obj(topology), hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0)}) {
    const char* const model = holder == nullptr ? nullptr : hwloc_obj_get_info_by_name(holder, "CPUModel");
    if (model != nullptr) found.properties["cpu"] = trim(model);
  }
  return found;
}

const Processors& processors() {
  static const Processors surveyed = survey_processors();
  return surveyed;
}

std::vector<std::filesystem::path> directory_entries(const char* directory) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{directory, error}; !error && entry != end(entry);
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

std::size_t count_gpu_device_files() {
  constexpr std::string_view prefix = "/dev/nvidia";
  return static_cast<std::size_t>(std::ranges::count_if(directory_entries("/dev"), [&](const auto& path) {
    const std::string& file = path.native();
    return file.size() > prefix.size() && file.starts_with(prefix) &&
           file.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
  }));
}

// Sandboxes offer the device files without the driver's entries in /proc; the model then stays unknown.
void describe_gpus(Properties& machine) {
  constexpr std::string_view label = "Model:";
  const std::vector<std::filesystem::path> gpus = directory_entries("/proc/driver/nvidia/gpus");
  machine["gpus"] = std::to_string(gpus.empty() ? count_gpu_device_files() : gpus.size());
  if (gpus.empty()) return;
  // Only the first is read: the driver may have to wake a GPU to answer.
  std::ifstream information{std::ranges::min(gpus) / "information"};
  for (std::string line; std::getline(information, line);) {
    if (line.starts_with(label)) machine["gpu"] = trim(std::string_view{line}.substr(label.size()));
  }
}

}  // namespace

Properties describe_machine() {
  Properties machine = processors().properties;
  describe_gpus(machine);
  if (utsname system{}; ::uname(&system) == 0) {
    machine["architecture"] = static_cast<const char*>(system.machine);
    machine["host"] = static_cast<const char*>(system.nodename);
  }
  return machine;
}

std::string machine_difference(const Properties& tuned_on, const Properties& here) {
  std::vector<std::string> differences;
  for (const auto& [key, there] : tuned_on) {
    const auto local = here.find(key);
    if (key == "host" || local == here.end() || lower_case(trim(there)) == lower_case(trim(local->second))) continue;
    differences.push_back(fmt::format("{} {} instead of {}", key, there, local->second));
  }
  return fmt::format("{}", fmt::join(differences, ", "));
}

int usable_cores() {
  std::array<cpu_set_t, 16> allowed{};  // room for 16384 hardware threads
  if (::sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return 1;
  const auto is_allowed = [&](unsigned thread) { return CPU_ISSET_S(thread, sizeof allowed, allowed.data()); };
  const auto cores = std::ranges::count_if(
      processors().cores, [&](const auto& threads) { return std::ranges::any_of(threads, is_allowed); });
  return cores > 0 ? static_cast<int>(cores) : CPU_COUNT_S(sizeof allowed, allowed.data());
}

bool gpu_is_visible() {
  constexpr const char* windows_subsystem_gpu = "/dev/dxg";
  return (::access("/dev/nvidiactl", R_OK | W_OK) == 0 && count_gpu_device_files() > 0) ||
         ::access(windows_subsystem_gpu, R_OK | W_OK) == 0;
}

}  // namespace trimtab
