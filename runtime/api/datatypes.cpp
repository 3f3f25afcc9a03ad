#include "api/datatypes.hpp"

#include <bit>
#include <limits>
#include <vector>

#include "api/open_mpi.hpp"
#include "datatype/flatten.hpp"

namespace trimtab {
namespace {

enum class Number : std::uint8_t { other, signed_integer, unsigned_integer, ieee, ieee_pair };

struct TypeFamily {
  TypeGroup group;
  Number number;
  std::vector<MPI_Datatype> types;
};

// Open MPI lets MPI_CHAR and MPI_BYTE take every integer operation.
std::vector<TypeFamily> type_families() {
  using enum TypeGroup;
  constexpr Number plain_char =
      std::numeric_limits<char>::is_signed ? Number::signed_integer : Number::unsigned_integer;
  return {
      {c_integer, plain_char, {MPI_CHAR}},
      {c_integer,
       Number::signed_integer,
       {MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T,
        MPI_INT64_T}},
      {c_integer,
       Number::unsigned_integer,
       {MPI_BYTE, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
        MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T}},
      {other_integer, Number::signed_integer, {MPI_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT}},
#if defined(MPI_INTEGER1) && defined(MPI_INTEGER2) && defined(MPI_INTEGER4) && defined(MPI_INTEGER8)
      {other_integer, Number::signed_integer, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8}},
#endif
      {real, Number::ieee, {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_LONG_DOUBLE}},
#if defined(MPI_REAL4) && defined(MPI_REAL8) && defined(MPI_COMPLEX8) && defined(MPI_COMPLEX16)
      {real, Number::ieee, {MPI_REAL4, MPI_REAL8}},
      {complex, Number::ieee_pair, {MPI_COMPLEX8, MPI_COMPLEX16}},
#endif
      {complex,
       Number::ieee_pair,
       {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
        MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX}},
      {logical, Number::unsigned_integer, {MPI_C_BOOL, MPI_CXX_BOOL}},
      {logical, Number::other, {MPI_LOGICAL}},  // the value of .TRUE. is the compiler's choice
      {pair,
       Number::other,
       {MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_INT, MPI_2INT, MPI_SHORT_INT, MPI_LONG_DOUBLE_INT, MPI_2REAL,
        MPI_2DOUBLE_PRECISION, MPI_2INTEGER}},
      {none, Number::other, {MPI_PACKED, MPI_WCHAR, MPI_CHARACTER}},
  };
}

std::optional<Scalar> scalar_of(Number number, std::size_t bytes) {
  if (number == Number::ieee_pair) bytes /= 2;
  if (number == Number::other || bytes > sizeof(double) || !std::has_single_bit(bytes)) return {};
  if (number == Number::signed_integer || number == Number::unsigned_integer) {
    return static_cast<Scalar>(2 * std::countr_zero(bytes) + (number == Number::unsigned_integer ? 1 : 0));
  }
  if (bytes < sizeof(float)) return {};
  return bytes == sizeof(float) ? Scalar::f32 : Scalar::f64;
}

}  // namespace

Datatypes::Datatypes(MPI_Comm quiet_comm) : quiet_comm_{quiet_comm} {
  for (const TypeFamily& family : type_families()) {
    for (MPI_Datatype type : family.types) {
      if (type == MPI_DATATYPE_NULL) continue;
      const auto layout = flatten(type);
      if (layout->bytes() == 0) continue;  // a Fortran type, in an Open MPI built without Fortran
      predefined_[place_of(type)] = {type, layout, family.group, scalar_of(family.number, layout->bytes())};
    }
  }
  const auto on_delete = [](MPI_Datatype /*type*/, int /*key*/, void* known, void* /*extra*/) {
    delete static_cast<Datatype*>(known);
    return MPI_SUCCESS;
  };
  check_mpi(PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, on_delete, &key_, nullptr));
}

Datatypes::~Datatypes() { PMPI_Type_free_keyval(&key_); }

const Datatype* Datatypes::derived(MPI_Datatype type) {
  if (type == nullptr || type == MPI_DATATYPE_NULL) return nullptr;
  const std::scoped_lock lock{mutex_};
  Datatype* known = nullptr;
  int found = 0;
  check_mpi(PMPI_Type_get_attr(type, key_, static_cast<void*>(&known), &found));
  if (found != 0) return known;

  // Packing nothing is the one way to learn whether the type is committed.
  char nothing = 0;
  int position = 0;
  if (open_mpi().pack(&nothing, 0, type, &nothing, 1, &position, quiet_comm_) != MPI_SUCCESS) return nullptr;
  auto fresh = std::make_unique<Datatype>(Datatype{type, flatten(type)});
  check_mpi(PMPI_Type_set_attr(type, key_, fresh.get()));
  return fresh.release();
}

}  // namespace trimtab
