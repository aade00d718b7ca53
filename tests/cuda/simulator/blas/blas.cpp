// A stand-in for cuBLASLt: the documented meaning of the calls that Frit makes, as plain loops on the
// simulated device. It refuses what would lose precision or break an alignment promise.

#include <bit>
#include <cstdlib>
#include <cstring>

#include <cublasLt.h>

#include "ir/bits.h"
#include "tests/cuda/simulator/device.h"
#include "tests/cuda/simulator/survey.h"
#include "tests/harness/teardown.h"

using namespace frit::simulator;
using frit::DType;

// Names are those of the library's header.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct cublasLtContext {};

namespace {

struct Layout {
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading_stride;
  std::int32_t batches = 1;
  std::int64_t batch_stride = 0;
};

struct Operation {
  cublasComputeType_t compute;
  cudaDataType scale;
  std::array<std::int32_t, 2> transposes = {CUBLAS_OP_N, CUBLAS_OP_N};
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  Word bias = 0;

  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) != 0; }
};

struct Preference {
  std::uint64_t workspace_bytes = 0;
  std::uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<std::uint32_t, 4> alignments = {256, 256, 256, 256};
};

template <class T>
T& unwrap(void* handle) {
  return *static_cast<T*>(handle);
}

template <class Handle, class T>
cublasStatus_t create(Handle* handle, T object) {
  *handle = reinterpret_cast<Handle>(new T(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t destroy(void* handle) {
  delete static_cast<T*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t assign(T& field, const void* value, std::size_t size) {
  if (size != sizeof field) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&field, value, size);
  return CUBLAS_STATUS_SUCCESS;
}

/// Whether it has been told to fail at that: `start`, or `multiply`.
bool refuses(std::string_view step) {
  const char* chosen = std::getenv("FRIT_SIMULATOR_BLAS_REFUSES");
  return chosen != nullptr && chosen == step;
}

cublasStatus_t serve_library(const std::function<void()>& body) {
  if (serve(body) == CUDA_SUCCESS) return CUBLAS_STATUS_SUCCESS;
  fmt::print(stderr, "simulated cuBLASLt: {}\n", last_message());
  return CUBLAS_STATUS_INVALID_VALUE;
}

/// An operand as the product sees it, after any transposition.
struct Matrix {
  Matrix(const void* data, const Layout& layout, std::int32_t transpose)
      : address(std::bit_cast<Word>(data)), layout(layout), is_transposed(transpose == CUBLAS_OP_T) {
    require(layout.leading_stride >= layout.rows, "a leading dimension is less than the rows");
  }

  std::int64_t rows() const { return is_transposed ? layout.columns : layout.rows; }
  std::int64_t columns() const { return is_transposed ? layout.rows : layout.columns; }

  std::byte* element(std::int64_t batch, std::int64_t row, std::int64_t column, Touch touch) const {
    if (is_transposed) std::swap(row, column);
    const std::int64_t offset = (batch * layout.batch_stride) + (column * layout.leading_stride) + row;
    return device().memory.find(address + (offset * size_of(layout.dtype)), size_of(layout.dtype), touch);
  }

  /// By columns.
  std::vector<double> read(std::int64_t batch) const {
    std::vector<double> values(rows() * columns());
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      Word bits = 0;
      std::memcpy(&bits, element(batch, i % rows(), i / rows(), Touch::read), size_of(layout.dtype));
      values[i] = frit::ir::decode(bits, layout.dtype).as<double>();
    }
    return values;
  }

  Word address;
  Layout layout;
  bool is_transposed;
};

void multiply(const Matrix& left, const Matrix& right, const Matrix& result, const Operation& operation) {
  const std::int64_t rows = left.rows();
  const std::int64_t depth = left.columns();
  const Matrix bias(std::bit_cast<void*>(operation.bias), {result.layout.dtype, rows, 1, rows}, CUBLAS_OP_N);
  const std::vector<double> start =
      operation.has(CUBLASLT_EPILOGUE_BIAS) ? bias.read(0) : std::vector<double>(rows);
  for (std::int64_t batch = 0; batch < result.layout.batches; ++batch) {
    const std::vector<double> a = left.read(batch);
    const std::vector<double> b = right.read(batch);
    for (std::int64_t column = 0; column < result.columns(); ++column) {
      std::vector<double> sums = start;
      for (std::int64_t k = 0; k < depth; ++k) {
        for (std::int64_t row = 0; row < rows; ++row) {
          sums[row] += a[(k * rows) + row] * b[(column * depth) + k];
        }
      }
      for (std::int64_t row = 0; row < rows; ++row) {
        if (operation.has(CUBLASLT_EPILOGUE_RELU) && sums[row] < 0) sums[row] = 0;
        const Word bits = frit::ir::encode(sums[row], result.layout.dtype);
        std::memcpy(result.element(batch, row, column, Touch::write), &bits, size_of(result.layout.dtype));
      }
    }
  }
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  if (refuses("start")) return CUBLAS_STATUS_NOT_INITIALIZED;
  return serve_library([&] { *handle = new cublasLtContext; });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy<cublasLtContext>(handle); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) { return destroy<Operation>(handle); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) { return destroy<Layout>(handle); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return destroy<Preference>(handle);
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) {
  return create(handle, Preference());
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return create(handle, Operation{compute, scale});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns,
                                          std::int64_t leading_stride) {
  const std::map<cudaDataType, DType> dtypes = {{CUDA_R_16F, DType::f16},
                                                {CUDA_R_16BF, DType::bf16},
                                                {CUDA_R_32F, DType::f32},
                                                {CUDA_R_64F, DType::f64}};
  return create(handle, Layout{dtypes.at(type), static_cast<std::int64_t>(rows),
                               static_cast<std::int64_t>(columns), leading_stride});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              std::size_t size) {
  auto& operation = unwrap<Operation>(handle);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return assign(operation.transposes[0], value, size);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return assign(operation.transposes[1], value, size);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(operation.epilogue, value, size);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return assign(operation.bias, value, size);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                std::size_t size) {
  auto& layout = unwrap<Layout>(handle);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return assign(layout.batches, value, size);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) {
    return assign(layout.batch_stride, value, size);
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, std::size_t size) {
  auto& preference = unwrap<Preference>(handle);
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return assign(preference.workspace_bytes, value, size);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return assign(preference.reduction_schemes, value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return assign(preference.alignments[0], value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return assign(preference.alignments[1], value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return assign(preference.alignments[2], value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return assign(preference.alignments[3], value, size);
    default: return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

// The algorithm is the preference itself: it needs all that it was offered.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*operation*/,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* results, int* count) {
  return serve_library([&] {
    *results = {};
    std::memcpy(&results->algo, preference, sizeof(Preference));
    *count = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t descriptor, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t /*c_layout*/, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
  frit::test::require_not_torn_down<Operation>("cuBLASLt");
  if (refuses("multiply")) return CUBLAS_STATUS_EXECUTION_FAILED;
  return serve_library([&] {
    const auto& operation = unwrap<Operation>(descriptor);
    const Matrix left(a, unwrap<Layout>(a_layout), operation.transposes[0]);
    const Matrix right(b, unwrap<Layout>(b_layout), operation.transposes[1]);
    const Matrix result(d, unwrap<Layout>(d_layout), CUBLAS_OP_N);
    require(left.rows() == result.rows() && left.columns() == right.rows() &&
                right.columns() == result.columns() && left.layout.batches == result.layout.batches &&
                right.layout.batches == result.layout.batches,
            "the sizes do not agree");

    const bool is_double = left.layout.dtype == DType::f64;
    const bool is_tf32 = left.layout.dtype == DType::f32 && operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    require(result.layout.batches <= 65535, "there are more batches than a grid has layers");
    require((is_tf32 || operation.compute == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F)) &&
                operation.scale == (is_double ? CUDA_R_64F : CUDA_R_32F),
            "the product is not in full precision");
    const auto scale = [&](const void* value) {
      return is_double ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
    };
    require(scale(alpha) == 1 && scale(beta) == 0, "the simulator does not model scaling");

    Preference needs;
    std::memcpy(static_cast<void*>(&needs), algorithm, sizeof needs);
    require((needs.reduction_schemes & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) == 0,
            "partial sums may be rounded");
    require(workspace_bytes >= needs.workspace_bytes, "the workspace is smaller than promised");
    const std::array<const void*, 4> operands = {a, b, c, d};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      require(std::bit_cast<Word>(operands[i]) % needs.alignments[i] == 0,
              "a matrix is less aligned than promised");
    }
    enqueue(stream, [=] {
      device().memory.find(std::bit_cast<Word>(workspace), workspace_bytes, Touch::write);
      ++device().counters.library_calls;
      if (is_tf32) ++device().counters.tensor_core_work;
      note_in_survey("library");
      if (!is_surveying()) multiply(left, right, result, operation);
    });
    if (!stream->captured) note_in_survey("launch");
    // As the real one does, it has other kernels for other shapes.
    if (left.columns() % 2 != 0) enqueue(stream, [] {});
  });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
