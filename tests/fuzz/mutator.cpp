#include "mutator.hpp"

#include <array>
#include <cctype>

#include <boost/json/parse.hpp>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

namespace ck::fuzz {
namespace {

// clang-format off
constexpr auto edge_numbers = std::to_array<std::string_view>({
    "0", "1", "-1", "2", "3", "32", "-100", "255", "256", "4097", "65536", "1114112", "16777216", "2147483647",
    "2147483648", "-2147483648", "4294967295", "4294967296", "9007199254740992", "4611686018427387904",
    "9223372036854775807", "-9223372036854775807", "-9223372036854775808", "18446744073709551615",
    "0.5", "-0.0", "1e-45", "1e-320", "3e38", "1e39", "1e308", "-1e308"});
// clang-format on

void change_bytes(std::string& text) {
  constexpr size_t room = 32;
  const size_t size = text.size();
  text.resize(size + room);
  text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
}

bool is_in_word(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_'; }

/// The word around `at`, or else the one byte there.
std::string_view word_at(std::string_view text, size_t at) {
  if (at == text.size() || !is_in_word(text[at])) return text.substr(at, 1);
  while (at > 0 && is_in_word(text[at - 1])) --at;
  const std::string_view rest = text.substr(at);
  return {rest.begin(), std::ranges::find_if_not(rest, is_in_word)};
}

}  // namespace

Mutator::Mutator(std::vector<std::string> seeds, std::vector<std::string> words)
    : words_(std::move(words)), texts_(std::move(seeds)) {
  for (const std::string& text : texts_) documents_.emplace_back(as_object(text).value_or(json::object()));
}

std::string Mutator::mutate(std::string input, unsigned seed) {
  random_.seed(seed);
  std::optional<json::object> object = below(16) == 0 ? std::nullopt : as_object(input);
  if (!object) {
    change_text(input);
    return input;
  }
  json::value root = std::move(*object);
  change_value(pick_value(root), root);
  return json::serialize(root);
}

json::value& Mutator::pick_value(json::value& root) {
  json::value* value = &root;
  while (below(8) != 0) {
    if (json::array* list = value->if_array(); list != nullptr && !list->empty()) {
      value = &pick(*list);
    } else if (json::object* object = value->if_object(); object != nullptr && !object->empty()) {
      value = &object->begin()[below(object->size())].value();
    }
  }
  return *value;
}

json::value Mutator::new_value(json::value& root) {
  switch (below(8)) {
    case 0:
      return below(3) == 0 ? json::value() : json::value(below(2) == 0);
    case 1:
      return json::parse(pick(edge_numbers));
    case 2:
      return below(20);
    case 3:
      return json::string(pick(words_));
    case 4:
      return pick_value(pick(documents_));
    default:
      return pick_value(root);
  }
}

void Mutator::change_value(json::value& value, json::value& root) {
  if (&value != &root && below(4) == 0) {
    value = new_value(root);
  } else if (value.is_array()) {
    change_list(value.get_array(), root);
  } else if (value.is_object()) {
    change_object(value.get_object(), root);
  } else if (value.is_number()) {
    change_number(value);
  } else if (value.is_string()) {
    std::string text(value.get_string());
    change_text(text);
    value = below(4) == 0 ? pick(words_) : text;
  } else {
    value = value != json::value(true);
  }
}

void Mutator::change_list(json::array& list, json::value& root) {
  const size_t at = below(list.size() + 1);
  const size_t change = at == list.size() ? 0 : below(5);
  if (change == 0) list.insert(list.begin() + at, new_value(root));
  if (change == 1) list.insert(list.begin() + at, below(4) == 0 ? below(32) : 1, json::value(pick(list)));
  if (change == 2) list.erase(list.begin() + at);
  if (change == 3) list.resize(at);
  if (change == 4) list[at].swap(pick(list));
}

void Mutator::change_object(json::object& object, json::value& root) {
  const size_t change = object.empty() ? 0 : below(4);
  if (change <= 1) {
    // A key from the dictionary, or one that a seed has somewhere.
    const json::object* other = pick_value(pick(documents_)).if_object();
    if (change == 1 && other != nullptr && !other->empty()) {
      const json::key_value_pair& member = other->begin()[below(other->size())];
      object.insert_or_assign(member.key(), member.value());
    } else {
      object.insert_or_assign(pick(words_), new_value(root));
    }
    return;
  }
  auto* member = object.begin() + below(object.size());
  if (change == 2) {
    object.erase(member);
  } else {
    std::string key(member->key());
    change_text(key);
    object.insert_or_assign(key, json::value(member->value()));
  }
}

void Mutator::change_number(json::value& number) {
  if (!number.is_int64() || below(2) == 0) {
    number = json::parse(pick(edge_numbers));
    return;
  }
  const auto old = static_cast<uint64_t>(number.get_int64());
  const std::array<uint64_t, 6> near{old + 1, old - 1, old * 2, old / 2, old << below(64), below(20)};
  number = static_cast<int64_t>(pick(near));
}

void Mutator::change_text(std::string& text) {
  const std::string_view word = word_at(text, below(text.size() + 1));
  const size_t at = word.data() - text.data();
  const std::string& donor = pick(texts_);
  const size_t from = word_at(donor, below(donor.size() + 1)).data() - donor.data();
  switch (below(8)) {
    case 0:
      text.replace(at, word.size(), pick(words_));
      break;
    case 1:
      text.replace(at, word.size(), pick(edge_numbers));
      break;
    case 2:
      text.replace(at, word.size(), word_at(donor, from));
      break;
    case 3:
      text.insert(at, donor.substr(from, 1 + below(40)));
      break;
    case 4: {
      // Long chains and deep nests are what overflows a stack.
      const std::string part = text.substr(at, 1 + below(12));
      for (size_t copies = size_t{1} << below(below(4) == 0 ? 11 : 2); copies > 0; --copies)
        text.insert(at, part);
      break;
    }
    default:
      change_bytes(text);
  }
}

}  // namespace ck::fuzz
