// Compares what Frit declares of NCCL with its header, on a machine that has one. It is only compiled.

#if __has_include(<nccl.h>)

#include <nccl.h>

#include "devices/cuda/nccl_library.h"

namespace frit::nccl {
namespace {

constexpr bool same(auto ours, auto theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs) && sizeof(ours) == sizeof(theirs);
}

static_assert(same(Status::success, ncclSuccess) && same(Status::invalid_usage, ncclInvalidUsage) &&
              same(Status::in_progress, ncclInProgress));
static_assert(same(Op::sum, ncclSum) && same(Op::min, ncclMin) && same(Op::max, ncclMax));
static_assert(same(Type::i8, ncclInt8) && same(Type::u8, ncclUint8) && same(Type::i32, ncclInt32) &&
              same(Type::u32, ncclUint32) && same(Type::i64, ncclInt64) && same(Type::u64, ncclUint64) &&
              same(Type::f16, ncclFloat16) && same(Type::f32, ncclFloat32) && same(Type::f64, ncclFloat64) &&
              same(Type::bf16, ncclBfloat16));
static_assert(sizeof(NcclId) == sizeof(ncclUniqueId));

constexpr ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
static_assert(Config().magic == defaults.magic && offsetof(Config, magic) == offsetof(ncclConfig_t, magic) &&
              offsetof(Config, version) == offsetof(ncclConfig_t, version) &&
              offsetof(Config, is_blocking) == offsetof(ncclConfig_t, blocking));

template <class T>
struct Ours : std::type_identity<T> {};
template <class T>
struct Ours<T*> : std::type_identity<typename Ours<T>::type*> {};
template <>
struct Ours<ncclComm> : std::type_identity<Connection> {};
template <>
struct Ours<ncclResult_t> : std::type_identity<Status> {};
template <>
struct Ours<ncclDataType_t> : std::type_identity<Type> {};
template <>
struct Ours<ncclRedOp_t> : std::type_identity<Op> {};
template <>
struct Ours<ncclUniqueId> : std::type_identity<NcclId> {};
template <>
struct Ours<ncclConfig_t> : std::type_identity<Config> {};

template <class Member, class... Parameters>
constexpr bool matches(Member Library::* /*member*/, ncclResult_t (* /*function*/)(Parameters...)) {
  return std::is_same_v<Member, Function<typename Ours<Parameters>::type...>>;
}

static_assert(matches(&Library::get_version, ncclGetVersion) &&
              matches(&Library::create_id, ncclGetUniqueId) &&
              matches(&Library::join, ncclCommInitRankConfig) &&
              matches(&Library::get_state, ncclCommGetAsyncError) &&
              matches(&Library::finalise, ncclCommFinalize) && matches(&Library::destroy, ncclCommDestroy) &&
              matches(&Library::abort, ncclCommAbort) && matches(&Library::all_reduce, ncclAllReduce) &&
              matches(&Library::reduce_scatter, ncclReduceScatter) &&
              matches(&Library::broadcast, ncclBroadcast) && matches(&Library::all_gather, ncclAllGather) &&
              matches(&Library::send, ncclSend) && matches(&Library::receive, ncclRecv));

}  // namespace
}  // namespace frit::nccl

#endif
