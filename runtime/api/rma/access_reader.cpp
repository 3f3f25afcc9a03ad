#include "api/rma/access_reader.hpp"

#include <array>
#include <string_view>
#include <vector>

#include "api/open_mpi.hpp"
#include "api/reductions.hpp"
#include "api/rma/failures.hpp"
#include "datatype/envelope.hpp"

namespace trimtab {
namespace {

// Open MPI hands out the parts of a type as duplicates, which only their names tell from 16-bit integers.
MPI_Datatype half_type_behind(MPI_Datatype type) {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  PMPI_Type_get_name(type, name.data(), &length);
  if (std::string_view{name.data()}.ends_with("trimtab_float16")) return half_types().float16;
  return std::string_view{name.data()}.ends_with("trimtab_bfloat16") ? half_types().bfloat16 : MPI_DATATYPE_NULL;
}

// Adds the basic types that `type` is made of.
void gather_basic_types(MPI_Datatype type, std::vector<MPI_Datatype>& found) {
  const TypeEnvelope envelope{type};
  if (MPI_Datatype basic = envelope.types == 0 ? type : half_type_behind(type); basic != MPI_DATATYPE_NULL) {
    if (found.empty() || found.back() != basic) found.push_back(basic);
    return;
  }
  std::vector<int> integers(envelope.integers);
  std::vector<MPI_Aint> addresses(envelope.addresses);
  std::vector<MPI_Datatype> parts(envelope.types);
  check_mpi(PMPI_Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types, integers.data(),
                                   addresses.data(), parts.data()));
  for (std::size_t index = 0; index < parts.size(); ++index) {
    MPI_Count bytes = 0;
    PMPI_Type_size_x(parts[index], &bytes);
    const bool is_left_out = envelope.combiner == MPI_COMBINER_STRUCT && integers[1 + index] == 0;
    if (bytes > 0 && !is_left_out) gather_basic_types(parts[index], found);
    if (TypeEnvelope{parts[index]}.types > 0) open_mpi().type_free(&parts[index]);
  }
}

void expect_fit(const Buffer& source, const char* source_role, const Buffer& destination, const char* role) {
  if (source.packed_bytes() <= destination.packed_bytes()) return;
  throw BadArgument{MPI_ERR_TRUNCATE,
                    "the {} has {} bytes, but the {} has room for {}",
                    source_role,
                    source.packed_bytes(),
                    role,
                    destination.packed_bytes()};
}

}  // namespace

const Datatype* AccessReader::find(MPI_Datatype type) const {
  const Datatype* const predefined = datatypes_.predefined(type);
  return predefined != nullptr ? predefined : datatypes_.derived(type);
}

bool AccessReader::is_on_gpu(const TypedBuffer& given) const {
  const Datatype* const type = given.count > 0 ? find(given.type) : nullptr;
  if (type == nullptr || type->layout->bytes() == 0) return false;
  const Buffer buffer{displace(given.base, 0), type->layout.get(), static_cast<std::size_t>(given.count)};
  return !cpu_can_access(locate(buffer, *driver_).kind);
}

bool AccessReader::touches_gpu(const AccessCall& call) const {
  if (driver_ == nullptr) return false;
  return (call.has_operand() && is_on_gpu(call.origin)) || (call.fetches() && is_on_gpu(call.result)) ||
         (call.compares() && is_on_gpu(call.compare));
}

Buffer AccessReader::describe(const TypedBuffer& given, const char* role, std::shared_ptr<const Layout>& hold) const {
  if (given.count < 0) throw BadArgument{MPI_ERR_COUNT, "the {}'s count is {}", role, given.count};
  const Datatype* const type = find(given.type);
  if (type == nullptr) throw BadArgument{MPI_ERR_TYPE, "the {}'s datatype is null or has not been committed", role};
  hold = type->layout;
  return {displace(given.base, 0), hold.get(), static_cast<std::size_t>(given.count)};
}

Buffer AccessReader::read_own(const TypedBuffer& given, const char* role, std::shared_ptr<const Layout>& hold) const {
  Buffer buffer = describe(given, role, hold);
  if (buffer.packed_bytes() == 0) return buffer;
  if (buffer.first_byte() == nullptr) throw BadArgument{MPI_ERR_BUFFER, "the {} is a null pointer", role};
  if (driver_ != nullptr) buffer.location = locate(buffer, *driver_);
  return buffer;
}

rma::Access AccessReader::read(const AccessCall& call) const {
  rma::Access access{.effect = {.op = call.operation(),
                                .change = call.has_operand() ? rma::Change::replace : rma::Change::none,
                                .fetches = call.fetches()},
                     .rank = call.rank,
                     .displacement = call.displacement};
  auto& [origin_layout, result_layout, target_layout] = access.layouts;
  access.target = describe({nullptr, call.target_count, call.target_type}, "target", target_layout);
  access.bytes = access.target.packed_bytes();
  if (call.fetches()) {
    access.result = read_own(call.result, "result buffer", result_layout);
    expect_fit(access.target, "target", access.result, "result buffer");
  }
  if (call.has_operand()) {
    access.origin = read_own(call.origin, "origin buffer", origin_layout);
    expect_fit(access.origin, "origin buffer", access.target, "target");
    if (!call.fetches()) access.bytes = access.origin.packed_bytes();
  }
  if (call.compares()) access.compare = read_own(call.compare, "compare buffer", origin_layout);
  return access;
}

const Datatype* AccessReader::element_of(MPI_Datatype type) const {
  if (const Datatype* const predefined = datatypes_.predefined(type)) return predefined;
  std::vector<MPI_Datatype> basic_types;
  gather_basic_types(type, basic_types);
  return basic_types.size() == 1 ? find(basic_types.front()) : nullptr;
}

void AccessReader::read_change(const AccessCall& call, rma::Effect& effect) const {
  const Datatype* const element = element_of(call.target_type);
  if (element != nullptr) effect.element_bytes = static_cast<std::uint32_t>(element->layout->bytes());
  const bool is_one_element = element != nullptr && element->handle == call.target_type;
  if (call.compares()) {
    if (!is_one_element || effect.element_bytes > effect.comparand.size()) {
      throw BadArgument{MPI_ERR_TYPE, "MPI_Compare_and_swap takes a predefined type of up to 8 bytes"};
    }
    effect.change = rma::Change::replace_if_equal;
    return;
  }
  if (call.action == Action::fetch_and_op && !is_one_element) {
    throw BadArgument{MPI_ERR_TYPE, "MPI_Fetch_and_op takes a predefined type"};
  }
  if (!call.has_operand() || call.op == MPI_REPLACE) return;

  const Datatype* const given = call.origin.type == call.target_type ? element : element_of(call.origin.type);
  if (element == nullptr || given == nullptr || given->scalar != element->scalar) {
    throw BadArgument{MPI_ERR_TYPE, "the origin's and the target's datatypes must consist of one predefined type"};
  }
  const std::optional<Arithmetic> arithmetic = MpiReduction{call.op, *element, pool_}.get().arithmetic;
  if (!arithmetic) throw BadArgument{MPI_ERR_OP, "an accumulate takes a predefined operation that suits its datatype"};
  effect.change = rma::Change::fold;
  effect.arithmetic = *arithmetic;
}

}  // namespace trimtab
