// The eight ways to complete requests, behind one signature.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <vector>

namespace scenario {

enum class Completes : std::uint8_t { one, any, some, all };

struct Form {
  const char* name;
  Completes completes;
  bool blocks;
};

inline constexpr std::array all_forms{Form{"Wait", Completes::one, true},      Form{"Test", Completes::one, false},
                                      Form{"Waitany", Completes::any, true},   Form{"Testany", Completes::any, false},
                                      Form{"Waitsome", Completes::some, true}, Form{"Testsome", Completes::some, false},
                                      Form{"Waitall", Completes::all, true},   Form{"Testall", Completes::all, false}};

struct Completion {
  int result = MPI_SUCCESS;
  std::vector<int> indices;  // empty if no request was active
  std::vector<MPI_Status> statuses;
};

// Calls the form until it completes something or fails. Wait and Test take the request at `index`.
inline Completion complete(const Form& form, std::vector<MPI_Request>& requests, int index, bool wants_statuses) {
  const int count = static_cast<int>(requests.size());
  Completion done{MPI_SUCCESS, std::vector<int>(count), std::vector<MPI_Status>(count)};
  for (int at = 0; at < count; ++at) done.indices[at] = form.completes == Completes::one ? index : at;
  MPI_Request* const array = requests.data();
  int* const indices = done.indices.data();
  MPI_Status* const statuses = wants_statuses ? done.statuses.data() : MPI_STATUSES_IGNORE;
  int completed = form.completes == Completes::all ? count : 1;
  for (int flag = 0; flag == 0 && done.result == MPI_SUCCESS;) {
    flag = 1;
    switch (form.completes) {
      case Completes::one:
        done.result = form.blocks ? MPI_Wait(array + index, statuses) : MPI_Test(array + index, &flag, statuses);
        break;
      case Completes::any:
        done.result = form.blocks ? MPI_Waitany(count, array, indices, statuses)
                                  : MPI_Testany(count, array, indices, &flag, statuses);
        completed = *indices == MPI_UNDEFINED ? 0 : 1;
        break;
      case Completes::some:
        done.result = (form.blocks ? MPI_Waitsome : MPI_Testsome)(count, array, &completed, indices, statuses);
        flag = form.blocks || completed != 0 ? 1 : 0;
        break;
      case Completes::all:
        done.result = form.blocks ? MPI_Waitall(count, array, statuses) : MPI_Testall(count, array, &flag, statuses);
        break;
    }
  }
  done.indices.resize(completed == MPI_UNDEFINED ? 0 : completed);
  return done;
}

}  // namespace scenario
