#include <rouse/sync/semaphore.hpp>

#include <stdexcept>
#include <string>

namespace rouse {

Semaphore::Semaphore(std::size_t permits, std::size_t limit, detail::MadeAt made)
    : pool_(permits), limit_(limit), existing_(permits), made_at_(made.place) {
  if (permits > limit) throw std::invalid_argument("a Semaphore cannot start with more permits than its limit");
  if (limit > most_permits) throw std::invalid_argument("a Semaphore cannot have more than Semaphore::most_permits");
}

void Semaphore::add_permits(std::size_t count) {
  std::size_t existing = existing_;
  do {
    if (count > limit_ - existing) {
      throw std::invalid_argument("add_permits would take this Semaphore past its limit of " + std::to_string(limit_) +
                                  ": give the constructor a higher one");
    }
  } while (!existing_.compare_exchange_weak(existing, existing + count));
  pool_.give(count);
}

void Semaphore::refuse(std::size_t count) const {
  throw std::invalid_argument(std::to_string(count) +
                              " permits were asked of a Semaphore that can never have more than " +
                              std::to_string(limit_));
}

}  // namespace rouse
