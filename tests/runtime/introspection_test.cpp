#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {

using Catch::Contains;

TEST_CASE("back end names are checked against this machine", "[device][introspection]") {
  CHECK(validate_backend_name(name_of(device().type)) == device().type);
  CHECK_THROWS_WITH(validate_backend_name("CPU"), Contains("'CPU' is unknown; valid here: cpu"));
  std::vector<Device> accelerators = available_devices();
  std::erase_if(accelerators, [](Device each) { return each.type == DeviceType::cpu; });
  if (!accelerators.empty()) {
    CHECK(validate_backend_name("gpu") == accelerators[0].type);
  } else {
    CHECK_THROWS_WITH(validate_backend_name("gpu"), Contains("there is no accelerator"));
    CHECK_THROWS_WITH(validate_backend_name("cuda"), Contains(unavailable_reason(DeviceType::cuda)));
  }
  CHECK(Device::parse(to_string(device())) == device());
  for (const char* text : {"cpu:", "cpu:-1", "cpu:0x", "cpu:99"}) {
    CHECK_THROWS_WITH(Device::parse(text), Contains(text));
  }
}

TEST_CASE("a device has an ordinal, properties and an architecture", "[device][introspection]") {
  CHECK(device_ordinal(Device::cpu()) == 0);
  CHECK(available_devices()[device_ordinal(device())] == device());
  CHECK_THROWS_AS(device_ordinal(Device::cpu(99)), InvalidArgument);
  const DeviceProperties properties = device_properties(device());
  CHECK_FALSE(properties.name.empty());
  CHECK_FALSE(properties.architecture.empty());
  CHECK(architecture_name(device()) == properties.architecture);
  if (device().type == DeviceType::rocm) {
    CHECK(rocm_gcn_arch_name(device()) == properties.architecture);
  } else {
    CHECK_THROWS_WITH(rocm_gcn_arch_name(device()),
                      "rocm_gcn_arch_name: " + to_string(device()) + " is not a ROCm device");
  }
  CHECK(properties.memory_bytes > properties.l2_cache_bytes);
  CHECK(properties.l2_cache_bytes > properties.l1_cache_bytes);
  CHECK(properties.compute_units >= 1);
  CHECK(properties.vector_lanes >= 4);
  CHECK(properties.max_blocks >= properties.compute_units);
}

TEST_CASE("child: a fresh client", "[.child]") {
  CHECK_FALSE(has_initialized_client(device().type));
  CHECK_FALSE(nvtx_enabled(true));
  CHECK_FALSE(has_initialized_client(device().type));
  {
    const Tensor large = from_host(std::vector<float>(1024), {1024}, device());
    const Tensor small = vector({1});
  }
  CHECK(has_initialized_client(device().type));
  CHECK(nvtx_enabled(true) == (device().type == DeviceType::cuda));

  const Tensor again = vector({1, 2});
  AllocatorStats memory = allocator_stats(device());
  CHECK(memory.num_allocs == 3);
  CHECK(memory.bytes_in_use == 256);
  CHECK(memory.peak_bytes_in_use == 4096 + 256);
  CHECK(memory.largest_alloc_size == 4096);
  CHECK(memory.bytes_reserved == 4096 + 256);
  CHECK(memory.pool_bytes == 4096);
  CHECK(memory.largest_free_block_bytes == 4096);
  CHECK(memory.bytes_limit == memory.bytes_reservable_limit);

  trim_memory(device());
  set_bytes_limit(device(), 1000);
  memory = allocator_stats(device());
  CHECK(memory.bytes_limit == 1000);
  CHECK(memory.bytes_reserved == 256);
  CHECK(memory.peak_bytes_reserved == 4096 + 256);
  CHECK(memory.pool_bytes == 0);
  CHECK(memory.peak_pool_bytes == 4096 + 256);
  CHECK_THROWS_AS(set_bytes_limit(device(), -1), InvalidArgument);

  reset_peak_memory_stats(device());
  memory = allocator_stats(device());
  CHECK(memory.peak_bytes_in_use == 256);
  CHECK(memory.peak_bytes_reserved == 256);
  CHECK(memory.peak_pool_bytes == 0);
}

TEST_CASE("a client starts on first use, and its allocator counts", "[device][introspection]") {
  const ChildResult child = run_child("child: a fresh client");
  INFO(child.output);
  CHECK(child.status == 0);
}

TEST_CASE("child: two claims on the GPU mapping", "[.child]") {
  CHECK_THROWS_WITH(claim_gpu_device_mapping("MPI"), Contains("use distributed or mpi"));
  claim_gpu_device_mapping("mpi");
  claim_gpu_device_mapping("mpi");
  CHECK_REJECTS(
      claim_gpu_device_mapping("distributed"),
      "claim_gpu_device_mapping: distributed cannot map processes to GPUs, because mpi already does");
  CHECK(Device::parse("cpu") == Device::cpu());
  if (device().type == DeviceType::cpu) return;
  const auto gpus = std::ranges::count(available_devices(), device().type, &Device::type);
  CHECK(Device::parse(name_of(device().type)).index == 3 % gpus);
  setenv("OMPI_COMM_WORLD_LOCAL_RANK", "third", 1);
  CHECK_REJECTS(Device::parse("gpu"), "OMPI_COMM_WORLD_LOCAL_RANK: 'third' is not a rank");
}

TEST_CASE("the first claim on the GPU mapping wins", "[device][introspection]") {
  const ChildResult child =
      run_child("child: two claims on the GPU mapping", {"OMPI_COMM_WORLD_LOCAL_RANK=3"});
  INFO(child.output);
  CHECK(child.status == 0);
}

TEST_CASE("explain shows kernels, ops, costs and why fusion stopped", "[device][introspection]") {
  const Tensor x = sample({4, 8});
  const Tensor w = sample({8, 16});
  Tensor y;
  const std::vector<PlanExplanation> plans = explain(device(), [&] {
    const Tensor logits = matmul(x, w);
    const auto range = nvtx_range("head");
    y = sum(exp(logits), 1);
  });
  REQUIRE(plans.size() == 1);
  const PlanExplanation& plan = plans[0];
  REQUIRE(plan.kernels.size() == 2);
  CHECK(plan.ops[1] == "t3: f32[4,16] = exp(t2: f32[4,16])");

  const KernelExplanation& product = plan.kernels[0];
  CHECK(product.form == "contraction");
  CHECK(product.parallel_extents == std::vector<std::int64_t>{4, 16});
  CHECK(product.inner_extents == std::vector<std::int64_t>{8});
  CHECK_THAT(product.reason, Contains("a tile of the contraction"));
  CHECK_THAT(product.code, Contains("dot"));
  CHECK(product.label.empty());
  CHECK(cost_analysis(product).flops == 2 * 4 * 8 * 16);
  CHECK(cost_analysis(product).operand_bytes == std::vector<std::int64_t>{4 * 8 * 4, 8 * 16 * 4});
  CHECK(cost_analysis(product).output_bytes == 4 * 16 * 4);

  const KernelExplanation& rows = plan.kernels[1];
  CHECK(rows.ops == std::vector{1, 2});
  CHECK(rows.after == std::vector{0});
  CHECK(rows.label == "head");

  const CostAnalysis& total = cost_analysis(plan);
  CHECK(total.flops == 1024 + 64);
  CHECK(total.transcendentals == 64);
  CHECK(total.bytes_accessed == 128 + 512 + 256 + 256 + 16);
  CHECK(total.optimal_seconds > 0);
  CHECK(total.utilization == total.optimal_seconds / total.measured_seconds);

  CHECK_THAT(to_string(plan), Contains("kernel 1: rows [4] over [16] in head, after 0"));
  CHECK_THAT(to_dot(plans), Contains("p0k0 -> p0k1;") && Contains(plan.ops[1]));
  CHECK(relative_error(y.read(), sum(exp(matmul(x, w)), 1).read()) < 1e-6);
}

TEST_CASE("a collector gives each op's ranges and each kernel's time, and leaves failures",
          "[device][introspection]") {
  const auto now = [] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  };
  const Tensor x = sample({4});
  const Tensor failed = index_select(x, 0, arange(5, DType::i64, device()));
  PlanCollector collector(device());
  const double start = now();
  const StreamGuard guard(Stream::named("watched"));
  const Tensor outside = x + 1;
  const auto outer = nvtx_range("a/b");
  const auto inner = nvtx_range("c");
  const Tensor inside = outside * 2;

  const std::vector<PlanExplanation> plans = collector.finish();
  REQUIRE(plans.size() == 1);
  CHECK(plans[0].stream == "watched");
  CHECK(plans[0].ranges == std::vector<std::vector<std::string>>{{}, {"a/b", "c"}});
  CHECK(plans[0].kernels.at(0).start_seconds > start);
  CHECK(plans[0].kernels.at(0).start_seconds + plans[0].cost.measured_seconds < now());
  CHECK(collector.finish().empty());
  CHECK_THROWS_AS(client().sync_all(), ExecutionError);
}

TEST_CASE("explain stops collecting when its work throws", "[device][introspection]") {
  CHECK_THROWS_AS(explain(device(), [] { throw std::range_error("mine"); }), std::range_error);
  CHECK(explain(device(), [] {}).empty());
}

}  // namespace frit::test
