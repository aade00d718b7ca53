#include "devices/cuda/blas.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include <cublasLt.h>

#include "devices/cuda/hardware.h"
#include "support/error.h"
#include "support/log.h"

template <>
inline constexpr std::optional<cublasStatus_t> frit::status_after_exit<cublasStatus_t> =
    CUBLAS_STATUS_NOT_INITIALIZED;

template <>
void frit::check_status(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  require_not_exiting(call);
  switch (status) {
    case CUBLAS_STATUS_NOT_INITIALIZED: fail<DeviceError>("{} failed: the library could not start", call);
    case CUBLAS_STATUS_ALLOC_FAILED: fail<DeviceError>("{} failed: out of memory", call);
    case CUBLAS_STATUS_INVALID_VALUE: fail<DeviceError>("{} failed: a parameter is not valid", call);
    case CUBLAS_STATUS_ARCH_MISMATCH: fail<DeviceError>("{} failed: the device lacks a feature", call);
    case CUBLAS_STATUS_EXECUTION_FAILED: fail<DeviceError>("{} failed: CUDA reported an error", call);
    case CUBLAS_STATUS_NOT_SUPPORTED: fail<DeviceError>("{} failed: it is not supported", call);
    default: fail<DeviceError>("{} failed with status {}", call, static_cast<int>(status));
  }
}

namespace frit::devices::cuda {
namespace {

/// What NVIDIA recommends for Hopper and later, and more than the earlier ones need.
constexpr std::uint64_t workspace_bytes = std::uint64_t{32} << 20;
constexpr std::size_t most_plans = 1024;

/// Version 13 loads anywhere, but works only with a driver for CUDA 13, and has no kernels for Volta.
SharedLibrary newest_library_for(CUdevice device) {
  int driver_version = 0;
  driver().get_version(&driver_version);
  if (driver_version < 13000 || compute_capability(device) < 75) return SharedLibrary{"libcublasLt.so.12"};
  return SharedLibrary{"libcublasLt.so.13", "libcublasLt.so.12"};
}

template <class Handle>
struct Release {
  const LibraryFunction<cublasStatus_t(Handle)>* destroy = nullptr;
  // These fail only for a handle that was never made.
  void operator()(Handle handle) const noexcept { static_cast<void>(destroy->attempt(handle)); }
};

template <class Handle>
using Object = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle>>;

template <class Create, class Handle, class... Arguments>
Object<Handle> make(const Create& create, const LibraryFunction<cublasStatus_t(Handle)>& destroy,
                    Arguments... arguments) {
  Handle handle = nullptr;
  create(&handle, arguments...);
  return {handle, {&destroy}};
}

/// The library checks the size of `T` against the attribute's.
template <class T, class Setter, class Descriptor, class Attribute>
void set(const Setter& setter, const Descriptor& descriptor, Attribute attribute, auto number) {
  const auto value = static_cast<T>(number);
  setter(descriptor.get(), attribute, &value, sizeof value);
}

cudaDataType type_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

bool is_double(const MatmulShape& shape) { return shape.matrices.front().dtype == DType::f64; }

cublasComputeType_t compute_type_of(const MatmulShape& shape) {
  if (is_double(shape)) return CUBLAS_COMPUTE_64F;
  return shape.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasLtEpilogue_t epilogue_of(const MatmulShape& shape) {
  if (shape.has_bias) return shape.has_relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  return shape.has_relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

struct Plan {
  Object<cublasLtMatmulDesc_t> operation;
  std::array<Object<cublasLtMatrixLayout_t>, 3> layouts;
  std::optional<cublasLtMatmulAlgo_t> algorithm;
};

}  // namespace

struct Blas::Library {
  explicit Library(CUdevice device) : library(newest_library_for(device)) {}

  SharedLibrary library;

  FRIT_IMPORT(create, cublasLtCreate);
  FRIT_IMPORT(destroy, cublasLtDestroy);
  FRIT_IMPORT(create_operation, cublasLtMatmulDescCreate);
  FRIT_IMPORT(destroy_operation, cublasLtMatmulDescDestroy);
  FRIT_IMPORT(set_operation, cublasLtMatmulDescSetAttribute);
  FRIT_IMPORT(create_layout, cublasLtMatrixLayoutCreate);
  FRIT_IMPORT(destroy_layout, cublasLtMatrixLayoutDestroy);
  FRIT_IMPORT(set_layout, cublasLtMatrixLayoutSetAttribute);
  FRIT_IMPORT(create_preference, cublasLtMatmulPreferenceCreate);
  FRIT_IMPORT(destroy_preference, cublasLtMatmulPreferenceDestroy);
  FRIT_IMPORT(set_preference, cublasLtMatmulPreferenceSetAttribute);
  FRIT_IMPORT(find_algorithms, cublasLtMatmulAlgoGetHeuristic);
  FRIT_IMPORT(multiply, cublasLtMatmul);
};

class Blas::Session {
 public:
  Session(const Queue& queue, const Library& library)
      : queue_(queue), library_(library), handle_(make(library.create, library.destroy)) {}
  ~Session() {
    for (const CUdeviceptr workspace : workspaces_) {
      if (workspace != 0) queue_.destroy_past_work(driver().free)(workspace);
    }
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Does all that may allocate. Null if there is no algorithm for the shape.
  Plan* prepare(Rail rail, const MatmulShape& shape) {
    auto found = plans_.find(shape);
    if (found == plans_.end()) {
      if (plans_.size() == most_plans) plans_.clear();
      Plan plan = describe(shape);
      plan.algorithm = find_algorithm(shape, plan);
      found = plans_.emplace(shape, std::move(plan)).first;
    }
    if (!found->second.algorithm) return nullptr;
    if (workspaces_[rail] == 0) driver().allocate(&workspaces_[rail], workspace_bytes);
    return &found->second;
  }

  /// If the library refuses, it is not asked for that shape again.
  void run(Plan& plan, Rail rail, CUstream stream, const MatmulCall& call) {
    static constexpr std::array<float, 2> float_scales = {1, 0};
    static constexpr std::array<double, 2> double_scales = {1, 0};
    const auto scale = [&](int which) -> const void* {
      if (is_double(call.shape)) return &double_scales[which];
      return &float_scales[which];
    };
    const auto data = [&](int operand) { return std::bit_cast<void*>(call.addresses[operand]); };
    const auto& [left, right, result] = plan.layouts;
    const cublasLtMatmulAlgo_t algorithm = std::exchange(plan.algorithm, std::nullopt).value();
    if (call.shape.has_bias)
      set<ir::Word>(library_.set_operation, plan.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.bias);
    library_.multiply(handle_.get(), plan.operation.get(), scale(0), data(0), left.get(), data(1),
                      right.get(), scale(1), data(2), result.get(), data(2), result.get(), &algorithm,
                      std::bit_cast<void*>(workspaces_[rail]), workspace_bytes, stream);
    plan.algorithm = algorithm;
  }

  // The stream is its own, and the mode restricts no thread.
  Owned<CUgraph> capture(Plan& plan, Rail rail, const MatmulCall& call) {
    if (!captured_) captured_ = queue_.create_stream();
    driver().begin_capture(captured_.get(), CU_STREAM_CAPTURE_MODE_RELAXED);
    std::exception_ptr refusal;
    try {
      run(plan, rail, captured_.get(), call);
    } catch (const DeviceError&) {
      refusal = std::current_exception();
    }
    CUgraph raw = nullptr;
    driver().end_capture(captured_.get(), &raw);
    Owned<CUgraph> graph = queue_.own(raw, driver().destroy_graph);
    if (refusal) std::rethrow_exception(refusal);
    return graph;
  }

 private:
  Plan describe(const MatmulShape& shape) const {
    const auto& [left, right, result] = shape.matrices;
    Plan plan = {.operation = make(library_.create_operation, library_.destroy_operation,
                                   compute_type_of(shape), is_double(shape) ? CUDA_R_64F : CUDA_R_32F),
                 .layouts = {describe(left, shape.rows, shape.depth, shape.batches),
                             describe(right, shape.depth, shape.columns, shape.batches),
                             describe(result, shape.rows, shape.columns, shape.batches)}};
    set<std::int32_t>(library_.set_operation, plan.operation, CUBLASLT_MATMUL_DESC_TRANSA,
                      left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<std::int32_t>(library_.set_operation, plan.operation, CUBLASLT_MATMUL_DESC_TRANSB,
                      right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<std::uint32_t>(library_.set_operation, plan.operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
                       epilogue_of(shape));
    return plan;
  }

  Object<cublasLtMatrixLayout_t> describe(const MatmulShape::Matrix& matrix, std::int64_t rows,
                                          std::int64_t columns, std::int64_t batches) const {
    if (matrix.transposed) std::swap(rows, columns);
    auto layout = make(library_.create_layout, library_.destroy_layout, type_of(matrix.dtype), rows, columns,
                       matrix.leading_stride);
    set<std::int32_t>(library_.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches);
    set<std::int64_t>(library_.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                      matrix.batch_stride);
    return layout;
  }

  std::optional<cublasLtMatmulAlgo_t> find_algorithm(const MatmulShape& shape, const Plan& plan) const {
    const auto preference = make(library_.create_preference, library_.destroy_preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, std::int64_t number) {
      set<std::uint32_t>(library_.set_preference, preference, attribute, number);
    };
    set<std::uint64_t>(library_.set_preference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                       workspace_bytes);
    // The other schemes round partial sums to the result's dtype.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, shape.matrices[0].alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, shape.matrices[1].alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, shape.matrices[2].alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, shape.matrices[2].alignment);

    const auto& [left, right, result] = plan.layouts;
    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const cublasStatus_t status =
        library_.find_algorithms.attempt(handle_.get(), plan.operation.get(), left.get(), right.get(),
                                         result.get(), result.get(), preference.get(), 1, &best, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) return std::nullopt;
    check_status(status, "cublasLtMatmulAlgoGetHeuristic");
    return count > 0 && best.state == CUBLAS_STATUS_SUCCESS ? std::optional(best.algo) : std::nullopt;
  }

  const Queue& queue_;
  const Library& library_;
  Object<cublasLtHandle_t> handle_;
  Owned<CUstream> captured_;
  std::array<CUdeviceptr, max_rails> workspaces_{};
  std::map<MatmulShape, Plan> plans_;
};

Blas::Blas(const Queue& queue) : queue_(queue) {}
Blas::~Blas() = default;

bool Blas::is_installed() {
  if (library_) return *library_ != nullptr;
  library_.emplace();
  try {
    library_ = std::make_unique<Library>(queue_.device());
  } catch (const DeviceError& error) {
    log_message(LogLevel::warning, "large matrix products will be slower without cuBLASLt: {}", error.what());
  }
  return *library_ != nullptr;
}

// A lack of memory may pass, so no failure is for good.
bool Blas::attempt(const std::function<bool(Session&)>& work) {
  if (!is_installed()) return false;
  try {
    if (session_ == nullptr) session_ = std::make_unique<Session>(queue_, **library_);
    return work(*session_);
  } catch (const DeviceError& error) {
    log_message(std::exchange(has_warned_, true) ? LogLevel::info : LogLevel::warning,
                "a matrix product runs without cuBLASLt: {}", error.what());
    return false;
  }
}

bool Blas::run(Rail rail, const MatmulCall& call) {
  const auto queue_call = [&](Session& session) {
    Plan* plan = session.prepare(rail, call.shape);
    if (plan != nullptr) session.run(*plan, rail, queue_.stream(rail), call);
    return plan != nullptr;
  };
  return attempt(std::cref(queue_call));
}

Owned<CUgraph> Blas::capture(Rail rail, const MatmulCall& call) {
  Owned<CUgraph> graph;
  attempt([&](Session& session) {
    if (Plan* plan = session.prepare(rail, call.shape)) graph = session.capture(*plan, rail, call);
    return graph != nullptr;
  });
  return graph;
}

}  // namespace frit::devices::cuda
