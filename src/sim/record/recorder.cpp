#include "sim/record/recorder.hpp"

#include <algorithm>
#include <new>
#include <vector>

#include "sim/simulation.hpp"

namespace rouse {
namespace detail {
namespace {

// With these limits a recorder takes less than 10 MB.
constexpr std::size_t most_recorded_lines = 10'000;
constexpr std::size_t most_recorded_messages = 50'000;
constexpr std::size_t longest_recorded_line = 300;

}  // namespace

template <class Entry>
template <class Make>
void Recorder::Ring<Entry>::push(std::size_t capacity, Make make) noexcept {
  try {
    entries.push_back(make());
  } catch (const std::bad_alloc&) {
    Simulation::fail_for_memory();
  }
  if (entries.size() > capacity) {
    entries.pop_front();
    ++dropped;
  }
}

// A host is removed by the destructor of its cluster, so whatever it does afterwards is part of a drain.
void Recorder::add_line(Ring<Line>& ring, const SimHost& host, std::string_view text, std::string_view more) noexcept {
  if (is_frozen_ || host.is_removed) return;
  ring.push(most_recorded_lines, [&] {
    const Timeline::Time now = simulation_.events.elapsed();
    std::string line(text.substr(0, longest_recorded_line));
    line += more.substr(0, longest_recorded_line - line.size());
    if (line.size() < text.size() + more.size()) line += "...";
    return Line{recorded_++, now, now, host.index, std::move(line)};
  });
}

void Recorder::freeze() noexcept {
  end_all_spans();
  is_frozen_ = true;
}

void Recorder::fault(const SimHost& host, std::string_view what) noexcept {
  observe(host.index);
  observe(std::as_bytes(std::span(what)));
  add_line(faults_, host, what);
}

void Recorder::begin_span(const SimHost& host, Span span, std::string_view what) noexcept {
  const std::uint64_t place = faults_.dropped + faults_.entries.size();
  fault(host, what);
  if (place == faults_.dropped + faults_.entries.size()) return;
  try {
    open_spans_.try_emplace({host.index, span}, place);
  } catch (const std::bad_alloc&) {
    Simulation::fail_for_memory();
  }
}

void Recorder::end_fault(std::uint64_t place) noexcept {
  if (place >= faults_.dropped) faults_.entries[place - faults_.dropped].until = simulation_.events.elapsed();
}

void Recorder::end_span(const SimHost& host, Span span) noexcept {
  if (const auto open = open_spans_.extract({host.index, span})) end_fault(open.mapped());
}

void Recorder::end_partitions() noexcept {
  std::erase_if(open_spans_, [&](const auto& open) {
    const bool is_partition = open.first.second >= 0;
    if (is_partition) end_fault(open.second);
    return is_partition;
  });
}

void Recorder::end_all_spans() noexcept {
  for (const auto& [key, place] : open_spans_) end_fault(place);
  open_spans_.clear();
}

// The text is not observed, since a message about a failure may well hold an address.
void Recorder::failure(const SimHost& host, const std::exception_ptr& exception) noexcept {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    add_line(faults_, host, "fails: ", error.what());
  } catch (...) {
    add_line(faults_, host, "fails with an exception that is no std::exception");
  }
  if (failed_host_ != nullptr) return;
  first_failure_ = exception;
  failed_host_ = &host;
}

void Recorder::annotation(const SimHost& host, std::string_view text) noexcept {
  observe(std::as_bytes(std::span(text)));
  add_line(annotations_, host, text);
}

void Recorder::message(const Message& message) noexcept {
  observe(message.size);
  observe(std::uint64_t{message.to.index} << 16 | message.to_port);
  if (is_frozen_ || message.from.is_removed || message.to.is_removed) return;
  messages_.push(most_recorded_messages, [&] {
    const Timeline::Time now = simulation_.events.elapsed();
    return Sent{.number = recorded_++,
                .at = now,
                .until = now + (message.arrival - simulation_.events.now()),
                .what = message.what,
                .size = message.size,
                .from = message.from.index,
                .to = message.to.index,
                .from_port = message.from_port,
                .to_port = message.to_port};
  });
}

void Recorder::log_step(const SimTask& task, bool has_ended) noexcept {
  try {
    steps->add(simulation_, *task.header, has_ended);
  } catch (const std::bad_alloc&) {
    Simulation::fail_for_memory();
  }
}

Timeline Recorder::timeline() const {
  using Kind = Timeline::Event::Kind;
  std::vector<std::pair<std::uint64_t, Timeline::Event>> numbered;
  for (const auto& [kind, ring] : {std::pair(Kind::fault, &faults_), std::pair(Kind::annotation, &annotations_)}) {
    for (const Line& line : ring->entries)
      numbered.emplace_back(line.number, Timeline::Event{kind, line.at, line.until, line.host, line.text});
  }
  for (const Sent& sent : messages_.entries) {
    numbered.emplace_back(sent.number, Timeline::Event{Kind::message, sent.at, sent.until, sent.from, sent.what,
                                                       sent.to, sent.from_port, sent.to_port, sent.size});
  }
  std::ranges::sort(numbered, {}, [](const auto& entry) { return entry.first; });

  Timeline timeline{{}, {}, faults_.dropped, annotations_.dropped, messages_.dropped};
  for (const SimHost& host : simulation_.hosts) timeline.hosts.push_back(host.name);
  for (auto& [number, event] : numbered) timeline.events.push_back(std::move(event));
  return timeline;
}

}  // namespace detail

// A real process would not have lived to say what the drain of a dead one says.
void annotate(std::string_view text) noexcept {
  if (detail::simulated_system() == nullptr) return;
  const detail::SimProcess& process = detail::SimProcess::current();
  if (!process.is_dead()) process.host.simulation.recorder.annotation(process.host, text);
}

}  // namespace rouse
