// The data arrives, whatever its size, datatype and memory.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "tests/messages/buffer.hpp"

namespace scenario {
namespace {

using KindPair = std::pair<Kind, Kind>;

Kind kind_called(const std::string& name) {
  const auto found = std::ranges::find(kind_names, name);
  REQUIRE(found != kind_names.end());
  return static_cast<Kind>(found - kind_names.begin());
}

KindPair pair_called(const std::string& text) {
  const Words names = split_at(':', text);
  return {kind_called(names.at(0)), kind_called(names.at(1))};
}

// pairs=device:host,host:host or all sixteen.
std::vector<KindPair> chosen_pairs() {
  std::vector<KindPair> pairs;
  for (const std::string& text : split_at(',', option("pairs"))) pairs.push_back(pair_called(text));
  if (!pairs.empty()) return pairs;
  for (const Kind from : four_kinds) {
    for (const Kind to : four_kinds) pairs.emplace_back(from, to);
  }
  return pairs;
}

// About `bytes`, with a random type at each end. The receiver's last element may stay partly empty.
void transfer_random_types(KindPair kinds, std::size_t bytes, MPI_Datatype leaf) {
  static unsigned seed = 0;
  std::mt19937 random{++seed};
  const Shape source = random_shape(random, leaf, static_cast<int>(seed % 4)).holding(bytes);
  const Shape destination = random_shape(random, leaf, static_cast<int>(random() % 4)).holding(source.bytes());
  const Case one = Case::next(kinds.first, kinds.second, source.bytes(), "types of seed " + std::to_string(seed));
  Buffer own = one.buffer(one.sends() ? source : destination);
  one.transfer(own);
}

void every_pair_and_size() {
  for (const auto& [from, to] : chosen_pairs()) {
    for (const std::size_t bytes : {0, 1, 430, 431, 432, 4095, 4096, 4097, 65'536, 262'143, 262'144, 262'145}) {
      Case::next(from, to, bytes).transfer();
    }
    Case::next(from, to, from == Kind::device && to == Kind::device ? 13'000'003 : 2'700'001).transfer();
  }
}

void random_types() {
  const std::array leaves{MPI_BYTE, MPI_FLOAT, MPI_DOUBLE};
  std::size_t turn = 0;
  for (const KindPair& kinds : chosen_pairs()) {
    for (const std::size_t bytes : {200, 3000, 40'000, 600'000}) {
      transfer_random_types(kinds, bytes, leaves.at(++turn % leaves.size()));
    }
  }
}

void odd_addresses() {
  for_usual_cases("", [](const Case& one) {
    const std::size_t skipped = one.sends() ? 1 : 3;
    Bytes whole = noise(skipped, 0);
    Buffer own{one.own_kind(), one.bytes() + skipped};
    own.hold(whole);
    whole.insert(whole.end(), one.payload.begin(), one.payload.end());
    const int count = static_cast<int>(one.bytes());
    if (one.sends()) {
      own.hold(whole);
      MPI_Send(own.data() + skipped, count, MPI_BYTE, peer(), 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(own.data() + skipped, count, MPI_BYTE, peer(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    own.expect(whole);
  });
}

void absolute_addresses() {
  for_usual_cases("", [](const Case& one) {
    Buffer own = one.buffer();
    const int count = own.count();
    MPI_Aint address = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Get_address(own.data(), &address);
    MPI_Type_create_hindexed(1, &count, &address, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    if (one.sends()) {
      MPI_Send(MPI_BOTTOM, 1, type, peer(), 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(MPI_BOTTOM, 1, type, peer(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&type);
    own.expect(one.payload);
  });
}

void short_messages_leave_the_rest() {
  for (const std::size_t spare : {1, 400'000}) {
    const auto attempt = [&](const Case& one) {
      Buffer own = one.buffer(dense(one.bytes() + (one.sends() ? 0 : spare)));
      one.transfer(own);
    };
    for_usual_cases(std::to_string(spare) + " to spare", attempt, {0, 8, 430, descriptor_bytes, 20'000, large_bytes});
  }
}

// A receive with gaps, or a small one, has no room for a descriptor where the data goes.
void descriptor_length_into_gaps() {
  for_usual_cases("",
                  [](const Case& one) {
                    std::mt19937 random{static_cast<unsigned>(one.payload.front())};
                    const Shape gaps = random_shape(random, MPI_BYTE, 2).holding(one.bytes());
                    Buffer own = one.buffer(one.sends() ? dense(one.bytes()) : gaps);
                    one.transfer(own);
                  },
                  {1, 430, descriptor_bytes, 432});
}

// The group `forced` sends nothing so small that it always carries its data, and lists its messages to set against the
// statistics.
void list_message(Kind from) {
  if (rank() == 0) std::printf("sent %s\n", name_of(from).c_str());
}

// most_bytes= and dense= keep to what the forced protocol can do.
void forced_protocol() {
  const std::size_t most_bytes = std::stoul(option("most_bytes", "700004"));
  for (const KindPair& kinds : chosen_pairs()) {
    for (const std::size_t bytes : {std::size_t{4100}, std::size_t{131'072}, most_bytes}) {
      const Case one = Case::next(kinds.first, kinds.second, bytes);
      Buffer own = one.buffer(dense(bytes, MPI_FLOAT));
      one.transfer(own);
      list_message(kinds.first);
    }
    if (!option("dense").empty()) continue;
    for (const auto& [bytes, leaf] : {std::pair{std::size_t{5000}, MPI_FLOAT}, {most_bytes / 2, MPI_DOUBLE}}) {
      transfer_random_types(kinds, bytes, leaf);
      list_message(kinds.first);
    }
  }
}

// Each in an allocation of its own, in both directions at once.
void twenty_in_flight() {
  for (const Shape& shape : {dense(40'000, MPI_FLOAT), column(5000)}) {
    std::vector<Case> cases;
    std::vector<Buffer> buffers;
    const KindPair kinds = pair_called(option("in_flight", "device:device"));
    if (shape.owner && !option("dense").empty()) continue;
    for (int message = 0; message < 20; ++message) {
      cases.push_back(Case::next(kinds.first, kinds.second, shape.bytes()));
      buffers.push_back(cases.back().buffer(shape));
    }
    std::vector<MPI_Request> requests(cases.size());
    for (std::size_t at = 0; at < cases.size(); ++at) requests[at] = cases[at].start(buffers[at]);
    for (std::size_t at = cases.size(); at-- > 0;) cases[at].finish(buffers[at], requests[at]);
    for (const Case& one : cases) list_message(one.from);
  }
}

// refused= names a pair of kinds that the forced protocol cannot serve.
void forced_protocol_is_refused() {
  const KindPair kinds = pair_called(option("refused"));
  const Case one = Case::next(kinds.first, kinds.second, large_bytes - 1);
  Buffer own = one.buffer(dense(one.bytes(), MPI_FLOAT));
  ExpectedErrors errors;
  errors.expect(one.sends() ? own.call(MPI_Send, {}) : own.call(MPI_Recv, {}, MPI_STATUS_IGNORE),
                MPI_ERR_UNSUPPORTED_OPERATION, MPI_COMM_WORLD);
}

// sin(x) cos(y) sin(z) over one period.
template <typename Real>
Bytes smooth_field(std::size_t side, double amplitude) {
  std::vector<double> sines;
  std::vector<double> cosines;
  for (std::size_t at = 0; at < side; ++at) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(at) / static_cast<double>(side);
    sines.push_back(std::sin(angle));
    cosines.push_back(std::cos(angle));
  }
  Bytes field(side * side * side * sizeof(Real));
  for (std::size_t at = 0; at < side * side * side; ++at) {
    const auto value =
        static_cast<Real>(amplitude * sines[at % side] * cosines[at / side % side] * sines[at / side / side]);
    std::memcpy(&field[at * sizeof value], &value, sizeof value);
  }
  return field;
}

// Data that shrinks, data that does not, and each turning into the other.
void smooth_and_random_fields() {
  double amplitude = 0;
  for (const auto& [from, to] : chosen_pairs()) {
    for (int turn = 0; turn < 4; ++turn) {
      const bool doubles = (turn + static_cast<int>(to)) % 2 == 1;
      const Bytes field = doubles ? smooth_field<double>(41, ++amplitude) : smooth_field<float>(53, ++amplitude);
      Case one = Case::next(from, to, field.size(), "field " + std::to_string(turn));
      const std::ptrdiff_t half = std::ssize(field) / 2;
      if (turn % 2 == 0) std::copy(field.begin(), field.begin() + half, one.payload.begin());
      if (turn < 2) std::copy(field.begin() + half, field.end(), one.payload.begin() + half);
      Buffer own = one.buffer(dense(field.size(), doubles ? MPI_DOUBLE : MPI_FLOAT));
      one.transfer(own);
      list_message(from);
    }
  }
}

// The milliseconds until rank 1 has the payload.
double time_transfer(const Bytes& payload, MPI_Datatype leaf) {
  Buffer own{Kind::device, dense(payload.size(), leaf)};
  if (rank() == 0) own.hold(payload);
  meet();
  const double start = MPI_Wtime();
  if (rank() == 0) {
    own.send();
  } else {
    own.call(MPI_Recv, {}, MPI_STATUS_IGNORE);
  }
  meet();
  const double milliseconds = (MPI_Wtime() - start) * 1e3;
  own.expect(payload);
  return milliseconds;
}

// A benchmark, for a table that compresses: that serves floats, and the same data as bytes takes the next rule.
void time_compression() {
  const int rounds = std::stoi(option("rounds", "5"));
  for (const bool smooth : {true, false}) {
    std::array<std::vector<double>, 2> times;
    for (int round = 0; round <= rounds; ++round) {
      const Bytes payload = smooth ? smooth_field<float>(256, 1) : next_payload(sizeof(float) << 24U);
      for (const int floats : {round % 2, 1 - round % 2}) {
        const double milliseconds = time_transfer(payload, floats == 1 ? MPI_FLOAT : MPI_BYTE);
        if (round > 0) times.at(floats).push_back(milliseconds);
      }
    }
    for (std::vector<double>& series : times) std::ranges::sort(series);
    if (rank() != 0) continue;
    for (const auto& [statistic, at] : {std::pair{"median", rounds / 2}, {"fastest", 0}}) {
      std::printf("%s, %s: pipeline %.1f ms, compressed %.1f ms, pipeline / compressed %.3f\n",
                  smooth ? "smooth" : "random", statistic, times[0].at(at), times[1].at(at),
                  times[0].at(at) / times[1].at(at));
    }
  }
}

}  // namespace

std::vector<Group> transfer_groups() {
  return {
      {"transfers",
       {SCENARIO(every_pair_and_size), SCENARIO(random_types), SCENARIO(odd_addresses), SCENARIO(absolute_addresses),
        SCENARIO(short_messages_leave_the_rest), SCENARIO(descriptor_length_into_gaps)}},
      {"forced", {SCENARIO(forced_protocol), SCENARIO(twenty_in_flight)}},
      {"", {SCENARIO(forced_protocol_is_refused), SCENARIO(smooth_and_random_fields), SCENARIO(time_compression)}}};
}

}  // namespace scenario
