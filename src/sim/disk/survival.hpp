#pragma once

#include <cstddef>

#include "sim/random_generator.hpp"

namespace rouse::detail {

/// Decides which of a list of unsynced changes reach the disk. Independent choices alone would almost never keep all of
/// a long list, or none, or a first part.
class Survival {
 public:
  enum class Kind : unsigned char { all, none, first_part, any };

  static Kind pick_kind(RandomGenerator& random) noexcept { return static_cast<Kind>(random.below(4)); }

  Survival(RandomGenerator& random, Kind kind, std::size_t count) noexcept
      : random_(random), kind_(kind), first_part_(kind == Kind::first_part ? random.below(count + 1) : 0) {}

  bool keeps(std::size_t index) noexcept {
    return kind_ == Kind::any ? random_.one_in(2) : kind_ == Kind::all || index < first_part_;
  }

 private:
  RandomGenerator& random_;
  Kind kind_;
  std::size_t first_part_;
};

}  // namespace rouse::detail
