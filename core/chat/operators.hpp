#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

/// `symbol` is one of + - * / // % ** ~.
Value calculate(std::string_view symbol, const Value& a, const Value& b);
/// `symbol` is one of == != < <= > >=, "in" and "not in".
bool compare(std::string_view symbol, const Value& a, const Value& b);

/// object.name
Value attribute(const Value& object, const Value& name);
/// object[key]
Value subscript(const Value& object, const Value& key);
/// object[start:stop:step], with none for what is left out.
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace ck::jinja
