#include <csignal>
#include <fstream>
#include <future>
#include <iostream>

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

class Cache {
 public:
  fs::path root() const { return folder_.path(); }
  fs::path kernels() const { return root() / "frit" / "kernels"; }
  std::vector<fs::path> entries() const {
    return {fs::directory_iterator(kernels()), fs::directory_iterator()};
  }

  /// The output of a process that needs three kernels, or "wrong" if it got a wrong result.
  std::string run(const std::string& setting = "FRIT_KERNEL_CACHE=1") const {
    const ChildResult child = run_child(
        "child: three kernels", {"FRIT_KERNEL_CACHE=1", "XDG_CACHE_HOME=" + root().string(), setting});
    return child.status == 0 ? child.output : "wrong";
  }

 private:
  TemporaryFolder folder_;
};

/// Cuts every write short, as a full disk does.
void fill_disk() {
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit bytes = {100, 100};
  REQUIRE(setrlimit(RLIMIT_FSIZE, &bytes) == 0);
}

/// Makes permissions hold for root too, in this thread and those that it starts.
void drop_privileges() {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none = {};
  REQUIRE(syscall(SYS_capset, &header, none.data()) == 0);
}

}  // namespace

TEST_CASE("child: three kernels", "[.child]") {
  if (std::getenv("DISK_IS_FULL") != nullptr) fill_disk();
  if (std::getenv("OBEY_PERMISSIONS") != nullptr) drop_privileges();
  const Tensor x = tensor({1, 2, 3, 4}, {2, 2});
  CHECK(values(x + 1) == Values{2, 3, 4, 5});
  CHECK(values(sum(x, 1)) == Values{3, 7});
  CHECK(values(matmul(x, x)) == Values{7, 10, 15, 22});
  std::cout << "compiles: " << stats(device()).compiles << '\n';
}

TEST_CASE("a second process compiles nothing", "[device][disk_cache]") {
  const Cache cache;
  CHECK_THAT(cache.run(), Contains("compiles: 3"));
  CHECK(cache.entries().size() == 3);
  CHECK_THAT(cache.run(), Contains("compiles: 0"));
  CHECK_THAT(cache.run("FRIT_KERNEL_CACHE=off"), Contains("compiles: 3"));
}

TEST_CASE("another target's kernels are not loaded", "[disk_cache][needs-wide-vectors]") {
  const Cache cache;
  cache.run();
  CHECK_THAT(cache.run("FRIT_CPU_ISA=baseline"), Contains("compiles: 3"));
}

TEST_CASE("a damaged or misplaced entry is a miss, and is replaced", "[device][disk_cache]") {
  const Cache cache;
  cache.run();
  const std::vector<fs::path> entries = cache.entries();
  REQUIRE(entries.size() == 3);
  fs::copy_file(entries[0], entries[2], fs::copy_options::overwrite_existing);
  fs::resize_file(entries[0], fs::file_size(entries[0]) / 2);
  {
    std::fstream file(entries[1], std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(-40, std::ios::end).peek();
    file.seekp(-40, std::ios::end).put(static_cast<char>(byte ^ 1));
  }
  CHECK_THAT(cache.run(), Contains("compiles: 3"));
  CHECK_THAT(cache.run(), Contains("compiles: 0"));
}

TEST_CASE("eight processes fill a cold cache at once", "[device][disk_cache]") {
  const Cache cache;
  std::vector<std::future<std::string>> outputs;
  for (int i = 0; i < 8; ++i) outputs.push_back(std::async(std::launch::async, [&] { return cache.run(); }));
  for (auto& output : outputs) CHECK_THAT(output.get(), Contains("compiles: "));
  CHECK(cache.entries().size() == 3);
  CHECK_THAT(cache.run(), Contains("compiles: 0"));
}

TEST_CASE("a cache that others can write to is ignored with a warning", "[device][disk_cache]") {
  const Cache cache;
  cache.run();
  fs::permissions(cache.entries()[0], fs::perms::group_write, fs::perm_options::add);
  CHECK_THAT(cache.run(), Contains("compiles: 1"));
  fs::permissions(cache.kernels(), fs::perms::others_write, fs::perm_options::add);
  CHECK_THAT(cache.run(), Contains("compiles: 3") && Contains("another user can write to it"));
}

TEST_CASE("a cache that cannot be written costs only the compiles", "[device][disk_cache]") {
  const Cache cache;
  std::ofstream(cache.root() / "frit") << "a file where the folder should be";
  CHECK_THAT(cache.run(), Contains("compiles: 3") && Contains("kernels are not cached"));
}

TEST_CASE("a full or read-only disk costs only the compiles", "[device][disk_cache]") {
  const bool is_full = GENERATE(true, false);
  const Cache cache;
  cache.run();
  fs::remove(cache.entries()[0]);
  if (!is_full) fs::permissions(cache.kernels(), fs::perms::owner_write, fs::perm_options::remove);
  CHECK_THAT(cache.run(is_full ? "DISK_IS_FULL=1" : "OBEY_PERMISSIONS=1"), Contains("compiles: 1"));
  CHECK(cache.entries().size() == 2);
  fs::permissions(cache.kernels(), fs::perms::owner_all);
}

TEST_CASE("the cache stays within its size", "[device][disk_cache]") {
  const auto total_bytes = [](const Cache& cache) {
    std::uintmax_t total = 0;
    for (const fs::path& entry : cache.entries()) total += fs::file_size(entry);
    return total;
  };
  const Cache unbounded;
  unbounded.run();
  const std::uintmax_t limit = total_bytes(unbounded) - 1;
  const Cache bounded;
  CHECK_THAT(bounded.run("FRIT_KERNEL_CACHE_SIZE=" + std::to_string(limit)), Contains("compiles: 3"));
  CHECK(total_bytes(bounded) <= limit);
  CHECK_FALSE(bounded.entries().empty());
}

}  // namespace frit::test
