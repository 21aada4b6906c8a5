#include "language/call_ids.hpp"

#include "support/split_mix.hpp"

namespace ck {
namespace {

constexpr size_t short_id_size = 9;
constexpr size_t long_id_size = 24;

}  // namespace

std::string new_call_id(const CallFormat& format, uint64_t number) {
  std::string id = format.has_short_ids ? "" : "call_";
  for (size_t i = 0; i < (format.has_short_ids ? short_id_size : long_id_size); ++i)
    id += letters_and_digits[split_mix(number, i) % letters_and_digits.size()];
  return id;
}

std::string call_id_for(const CallFormat& format, std::string_view id) {
  const bool is_short =
      id.size() == short_id_size && id.find_first_not_of(letters_and_digits) == std::string_view::npos;
  return !format.has_short_ids || is_short ? std::string(id) : new_call_id(format, seed_for(id, 0));
}

}  // namespace ck
