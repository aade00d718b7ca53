#include "devices/progress.h"

#include <algorithm>

namespace frit::devices {

Stretch Progress::note_work(Rail rail) {
  const std::scoped_lock lock(mutex_);
  lines_[rail].has_work = true;
  return {lines_[rail].open, static_cast<std::uint8_t>(rail)};
}

void Progress::end_stretch(Rail rail) {
  const std::scoped_lock lock(mutex_);
  end(rail);
}

void Progress::end(Rail rail) {
  constexpr std::size_t max_ends = 32;
  Line& line = lines_[rail];
  if (!line.has_work) return;
  line.ends.push_back(backend_.mark(rail));
  if (line.ends.size() > max_ends) line.ends.pop_front();
  line.has_work = false;
  ++line.open;
}

std::shared_ptr<Milestone> Progress::end_of(Stretch stretch) {
  if (stretch.number == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  const Line& line = lines_[stretch.rail];
  if (stretch.number == line.open) end(stretch.rail);
  return line.ends[line.ends.size() - std::min<std::size_t>(line.open - stretch.number, line.ends.size())];
}

}  // namespace frit::devices
