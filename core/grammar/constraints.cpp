#include <algorithm>
#include <cmath>
#include <numeric>

#include "grammar/schema.hpp"

namespace ck::grammar {

void Constraints::add(const Constraints& other, Budget& budget) {
  budget.spend(10 + 8 * other.patterns.size());
  types &= other.types;
  if (other.strings) {
    budget.spend(4 * (other.strings->size() + (strings ? strings->size() : 0)));
    if (!strings) strings = other.strings;
    std::erase_if(*strings, [&](std::string_view text) {
      budget.spend(text.size() / 16);
      return !std::ranges::binary_search(*other.strings, text);
    });
  }
  if (other.numbers) {
    budget.spend(20 * (other.numbers->size() + (numbers ? numbers->size() : 0)));
    if (!numbers) numbers = other.numbers;
    std::erase_if(*numbers, [&](const auto& entry) { return !other.numbers->contains(entry.first); });
  }
  interval = interval.and_also(other.interval);
  format_interval = format_interval.and_also(other.format_interval);
  if (other.multiple_of) {
    const int64_t mine = multiple_of.value_or(1);
    int64_t common = 0;
    if (__builtin_mul_overflow(mine / std::gcd(mine, *other.multiple_of), *other.multiple_of, &common))
      fail("its values of multipleOf have no common multiple of 64 bits");
    multiple_of = common;
  }
  patterns.insert(patterns.end(), other.patterns.begin(), other.patterns.end());
  length = length.and_also(other.length);
  items = items.and_also(other.items);
  properties = properties.and_also(other.properties);
  format_length = std::min(format_length, other.format_length);
  unique_items |= other.unique_items;
}

bool Constraints::admits(long double number) const {
  if ((types & (number == std::floor(number) ? type::number : type::fraction)) == 0) return false;
  if (multiple_of && std::fmod(number, static_cast<long double>(*multiple_of)) != 0) return false;
  return interval.holds(number) && (!numbers || numbers->contains(number));
}

}  // namespace ck::grammar
