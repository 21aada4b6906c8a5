#include "dispatch.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "host/resources.hpp"
#include "plan/tensor_loops.hpp"
#include "runtime/pages.hpp"
#include "runtime/planner.hpp"
#include "runtime/runner.hpp"
#include "support/arithmetic.hpp"

namespace ck::compat {
namespace {

constexpr size_t max_plans = 256;
constexpr double min_cost_to_share = 500'000;

struct Machine {
  Planner planner;
  int threads = default_thread_count();
};

BackendSet requested_backends() {
  const char* name = std::getenv("CKERNEL_COMPAT_BACKEND");
  return select_backends(name == nullptr || *name == '\0' ? "auto" : name);
}

// Never destroyed: other threads may still be in a kernel as the process ends.
const Machine& machine() {
  static const Machine* const loaded = new Machine{Planner(requested_backends())};
  return *loaded;
}

struct Request {
  std::string_view op;
  std::span<const Array> args;
  std::span<const Attribute> attrs;
  int threads;

  /// All but the addresses and the threads.
  void write_key(std::string& key) const {
    const auto add = [&](auto number) { key.append(reinterpret_cast<const char*>(&number), sizeof number); };
    key = op;
    for (const Array& arg : args) {
      add(arg.data == nullptr ? 0 : arg.rows);
      add(arg.columns);
      add(arg.dtype);
    }
    for (const auto& [name, value] : attrs) {
      key += name;
      if (const double* number = std::get_if<double>(&value)) add(*number);
      if (const auto* text = std::get_if<std::string_view>(&value)) key += *text;
    }
  }
};

Value value_of(const Attribute& attr, const OpSpec& spec) {
  if (const double* number = std::get_if<double>(&attr.value)) return *number;
  const auto text = std::get<std::string_view>(attr.value);
  if (std::ranges::find(spec.attrs, attr.name, &AttrSpec::name)->type != AttrType::list)
    return std::string(text);
  return std::vector<double>(text.begin(), text.end());
}

OpInstance instance_of(const Request& request) {
  const OpSpec& spec = machine().planner.ops().at(request.op);
  std::vector<std::optional<Operand>> operands(request.args.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const Array& array = request.args[i];
    if (array.data == nullptr) continue;
    const Role role = spec.args[i].direction == Direction::state ? Role::grad : Role::activation;
    operands[i] = {spec.args[i].name, role, array.dtype,
                   array.columns == 0 ? Shape{array.rows} : Shape{array.rows, array.columns}};
  }
  ByName<Value> attrs;
  for (const Attribute& attr : request.attrs) attrs.emplace(attr.name, value_of(attr, spec));
  OpInstance op = instantiate(spec, std::move(operands), attrs);
  plan_tensor_loops(op, {.thread_target = request.threads});
  return op;
}

Plan plan_for(const Request& request) {
  OpInstance op = instance_of(request);
  const int threads = op.flops() + op.bytes() < min_cost_to_share ? 1 : request.threads;
  return machine().planner.plan(std::move(op), threads);
}

/// Memory that only grows, and does not keep its content when it does.
class Room {
 public:
  std::byte* at_least(int64_t bytes) {
    if (bytes > bytes_) {
      pages_ = Pages(bytes, Pages::Size::huge);
      bytes_ = bytes;
    }
    return pages_.data();
  }

 private:
  Pages pages_;
  int64_t bytes_ = 0;
};

/// What one calling thread keeps between its calls.
class Caller {
 public:
  void run(const Request& request) {
    auto found = runners_.find(request.threads);
    if (found == runners_.end())
      found = runners_.try_emplace(request.threads, Workers(request.threads), max_plans).first;
    Runner& runner = found->second;
    request.write_key(key_);
    std::shared_ptr<Program> program = runner.find(key_);
    if (!program) program = runner.add(key_, plan_for(request));
    for (size_t i = 0; i < request.args.size(); ++i)
      program->set_argument(i, const_cast<void*>(request.args[i].data));
    runner.run(*program);
  }

 private:
  std::string key_;
  /// By their count of threads.
  std::map<int, Runner> runners_;
};

}  // namespace

void run_op(std::string_view op, std::initializer_list<Array> args, std::initializer_list<Attribute> attrs,
            int threads) {
  thread_local Caller caller;
  const int most = machine().threads;
  caller.run({op, args, attrs, threads < 1 ? most : std::min(threads, most)});
}

float* thread_room(int64_t count) {
  thread_local Room room;
  return reinterpret_cast<float*>(room.at_least(checked_multiply(count, sizeof(float))));
}

}  // namespace ck::compat
