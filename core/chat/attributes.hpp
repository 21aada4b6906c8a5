#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

/// A method or another attribute that Python's type has, and never an item.
std::optional<Value> own_attribute(const Value& object, const Value& name);
/// object.name, where a method comes before a key of the same name.
Value attribute(const Value& object, const Value& name);
/// object[key], where the key comes first.
Value subscript(const Value& object, const Value& key);
/// object[start:stop:step], with none for what is left out.
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace ck::jinja
