#pragma once

#include <string_view>

#include "bench/harness/measurement.hpp"

namespace trimtab {

// Starts sessions as MPI jobs of the worker program, or of the one that TRIMTAB_WORKER names. `launcher` is the user's
// --launcher. Throws at once if either program is missing.
StartSession worker_sessions(std::string_view launcher);

}  // namespace trimtab
