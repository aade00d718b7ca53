#include "runtime/distributed/channel.h"

#include <future>

#include "support/error.h"

namespace frit::distributed {

void Channel::queue(const Tensor& tensor, Timeout timeout) {
  detail::FusionServer& server = detail::FusionServer::of(tensor.device());
  streams::DeviceQueues& queues = server.queues();
  const auto arrival = std::make_shared<std::promise<std::unique_ptr<Handover>>>();
  const auto handover = std::make_shared<std::future<std::unique_ptr<Handover>>>(arrival->get_future());
  const auto hand_over = [&server, arrival](const streams::Batch& batch) {
    arrival->set_value(std::make_unique<Handover>(server, batch));
  };
  const streams::Use use = {streams::Storage::of(tensor.handle()), true};
  const streams::Ticket ticket = queues.submit(queues.queue_of(Stream::current()), {&use, 1}, hand_over);
  // The order of the messages is fixed here, since the server may get to them in another.
  worker_.post(
      [this, handover, type = to_string(tensor), timeout] { carry(*handover->get(), type, timeout); });
  server.dispatcher().start(ticket);
}

void Channel::carry(Handover& handover, const std::string& type, Timeout timeout) {
  handover.report_as_collective();
  std::optional<std::string> error = failure_;
  try {
    if (!failure_)
      error = (this->*(sends_ ? &Channel::send : &Channel::receive))(handover, type, deadline_in(timeout));
  } catch (const devices::TimedOut& late) {
    error = failure_ = fmt::format("timed out after {:g} s {}", timeout.count(), late.what());
    handover.never_free();
  } catch (...) {
    error = failure_ = message_of(std::current_exception());
    handover.never_free();
  }
  if (error) handover.fail(fmt::format("{}: {}", name_, *error));
}

std::optional<std::string> Channel::send(Handover& handover, const std::string& type, Deadline deadline) {
  const std::optional<std::string> obstacle = handover.wait();
  std::span<std::byte> bytes = obstacle ? std::span<std::byte>() : handover.memory()[0];
  if (!bytes.empty() && !handover.backend().has_host_memory()) {
    staged_.resize(bytes.size());
    handover.backend().copy_out(staged_, bytes.data());
    bytes = staged_;
  }
  label_ = {.bytes = bytes.size()};
  type.copy(label_.type.data(), label_.type.size() - 1);
  obstacle.value_or("").copy(label_.failure.data(), label_.failure.size() - 1);
  communicator_.send(route_, std::as_bytes(std::span(&label_, 1)), deadline);
  if (!bytes.empty()) communicator_.send(route_, bytes, deadline);
  return obstacle;
}

std::optional<std::string> Channel::receive(Handover& handover, const std::string& type, Deadline deadline) {
  communicator_.receive(route_, std::as_writable_bytes(std::span(&label_, 1)), deadline);
  label_.type.back() = label_.failure.back() = '\0';
  std::optional<std::string> obstacle = handover.wait();
  if (label_.type.data() != type)
    obstacle = fmt::format("it expected {}, but was sent {}", type, label_.type.data());
  if (label_.failure[0] != '\0')
    obstacle = fmt::format("the sender's input failed: {}", label_.failure.data());
  if (label_.bytes == 0) return obstacle;
  if (!obstacle && handover.backend().has_host_memory()) {
    communicator_.receive(route_, handover.memory()[0], deadline);
    return std::nullopt;
  }
  // A tensor that cannot be taken is received all the same, so that the next one can.
  staged_.resize(label_.bytes);
  communicator_.receive(route_, staged_, deadline);
  if (!obstacle) handover.backend().copy_in(handover.memory()[0].data(), staged_);
  return obstacle;
}

}  // namespace frit::distributed
