#include "runtime/distributed/worker.h"

#include <memory>
#include <thread>

#include <pthread.h>

#include "support/float_environment.h"

namespace frit::distributed {

Worker& Worker::start(const char* name) {
  auto* worker = new Worker;
  std::thread thread([worker] { std::unique_ptr<Worker>(worker)->serve(); });
  pthread_setname_np(thread.native_handle(), name);
  thread.detach();
  return *worker;
}

void Worker::post(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  task_arrived_.notify_one();
}

std::future<void> Worker::submit(std::function<void()> task) {
  const auto packaged = std::make_shared<std::packaged_task<void()>>(std::move(task));
  std::future<void> result = packaged->get_future();
  post([packaged] { (*packaged)(); });
  return result;
}

bool Worker::run_until(std::function<void()> task, Deadline deadline) {
  std::future<void> result = submit(std::move(task));
  if (result.wait_until(deadline) != std::future_status::ready) return false;
  result.get();
  return true;
}

void Worker::serve() {
  const DefaultFloatEnvironment environment;
  while (true) {
    std::unique_lock lock(mutex_);
    task_arrived_.wait(lock, [&] { return !tasks_.empty(); });
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    if (!task) return;
    task();
  }
}

}  // namespace frit::distributed
