// What kind of machine this is. Nothing here initialises CUDA, directly or through hwloc's plugins.
#pragma once

#include <string>

#include "table/table.hpp"

namespace trimtab {

// The processor, its cores and caches, the GPUs' model and number, and the host name.
Properties describe_machine();

// Empty when `tuned_on` is the same kind of machine as `here`, or names none. Otherwise one phrase with what differs,
// to follow "tuned on": "cores 16 instead of 2, gpus 1 instead of 0". What either side leaves out is no difference.
std::string machine_difference(const Properties& tuned_on, const Properties& here);

// The physical cores that this process may use.
int usable_cores();

// Decided from device files alone.
bool gpu_is_visible();

}  // namespace trimtab
