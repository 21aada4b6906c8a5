#include "chat/scope.hpp"

#include "chat/limits.hpp"
#include "chat/objects.hpp"

namespace ck::jinja {

class Macro : public Object {
 public:
  Macro(const Statement& definition, const Scope& home, Scope::MacroBody body)
      : definition_(definition), home_(&home), body_(std::move(body)) {}

  void expire() { home_ = nullptr; }

  std::optional<Value> attribute(const Value& key) override {
    const std::string_view name = key.text().view();
    const std::vector<Expression>& parts = definition_.expressions;
    if (name == "name")
      return definition_.form == Statement::Form::macro ? Value::string(parts[0].name) : Value();
    if (name == "caller") return Value::boolean(definition_.implicit.caller);
    if (name == "catch_kwargs") return Value::boolean(definition_.implicit.kwargs);
    if (name == "catch_varargs") return Value::boolean(definition_.implicit.varargs);
    if (name != "arguments") return std::nullopt;
    Values names;
    for (size_t i = 1; i < parts.size(); i += 2) push(names, Value::string(parts[i].name));
    return Value::tuple(std::move(names));
  }

  Value call(const Arguments& arguments) override {
    if (home_ == nullptr) fail("calling a macro after the end of the block that defines it is not supported");
    Scope inner(home_, &definition_.blocks[0]);
    const Value named = arguments.named_as_dict();
    if (named.keys().size() != arguments.names.size()) fail("an argument is given twice");
    std::vector<bool> used(named.keys().size());
    const auto take_named = [&](std::string_view name) {
      const Value* value = named.find(Value::string(name));
      if (value == nullptr) return false;
      used[value - named.items().data()] = true;
      inner.variables[name] = *value;
      return true;
    };
    std::vector<size_t> omitted;
    auto next = arguments.positional.begin();
    spend(definition_.expressions.size());
    for (size_t i = 1; i < definition_.expressions.size(); i += 2) {
      const std::string& name = definition_.expressions[i].name;
      if (next != arguments.positional.end()) {
        inner.variables[name] = *next++;
      } else if (!take_named(name)) {
        inner.variables[name] = Value::undefined("an argument is missing");
        omitted.push_back(i);
      }
    }
    if (definition_.implicit.caller && !inner.variables.contains("caller") && !take_named("caller"))
      inner.variables["caller"] = Value::undefined("the macro was not called by a 'call' tag");
    Arguments rest{.positional = {next, arguments.positional.end()}};
    for (size_t i = 0; i < used.size(); ++i) {
      if (used[i]) continue;
      rest.names.push_back(named.keys()[i]);
      rest.named.push_back(named.items()[i]);
    }
    catch_rest(rest, inner.variables);
    return body_(inner, omitted);
  }

 private:
  void catch_rest(const Arguments& rest, Variables& variables) const {
    if (definition_.implicit.kwargs && !variables.contains("kwargs")) {
      variables["kwargs"] = rest.named_as_dict();
    } else if (!rest.names.empty()) {
      fail("the macro takes no further argument named '{:.40}'", rest.names[0].text().view());
    }
    if (definition_.implicit.varargs && !variables.contains("varargs")) {
      variables["varargs"] = Value::tuple(rest.positional);
    } else if (!rest.positional.empty()) {
      fail("the macro takes at most {} arguments", definition_.expressions.size() / 2);
    }
  }

  const Statement& definition_;
  const Scope* home_;
  Scope::MacroBody body_;
};

Scope::~Scope() {
  for (Macro* macro : macros_) macro->expire();
}

Value Scope::look_up(std::string_view name, const Variables& globals) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    spend(1);
    if (const auto found = scope->variables.find(name); found != scope->variables.end()) return found->second;
  }
  if (const auto found = globals.find(name); found != globals.end() && !hides_global(name))
    return found->second;
  return Value::undefined(fmt::format("'{}' is undefined", name));
}

Value Scope::define(const Statement& definition, MacroBody body) {
  return {Kind::macro, *macros_.emplace_back(&Heap::make<Macro>(definition, *this, std::move(body)))};
}

// The outermost scope that mentions the name decides.
bool Scope::hides_global(std::string_view name) const {
  bool hidden = false;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    if (scope->block == nullptr) continue;
    const Mentions& mentions = scope->block->mentions;
    if (const auto found = mentions.find(name); found != mentions.end()) hidden = found->second;
  }
  return hidden;
}

}  // namespace ck::jinja
