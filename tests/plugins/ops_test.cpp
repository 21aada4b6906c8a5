// Ops that a backend defines.
#include <array>
#include <cmath>

#include "conformance/conformance.hpp"
#include "helpers/testing.hpp"
#include "plan/backend_ops.hpp"

namespace ck::test {
namespace {

constexpr ck_dtype_set fp32 = bit(DType::fp32);
constexpr ck_dtype_set int32 = bit(DType::int32);

// "tally": total[t] += sign * step * table[ids[t]], and out[t] = total[t] + bias?[t].
enum { table_arg, ids_arg, total_arg, out_arg, bias_arg };
enum { sign_attr, step_attr };

double factor(const ck_node* node) {
  return (node->attrs[sign_attr]->integer == 0 ? 1 : -1) *
         static_cast<double>(node->attrs[step_attr]->integer);
}

void tally_reference(const ck_reference* problem) {
  double* const* values = problem->values;
  for (int64_t t = 0; t < problem->node->loops[0]; ++t) {
    double& total = values[total_arg][t];
    total = static_cast<float>(total +
                               factor(problem->node) * values[table_arg][std::lround(values[ids_arg][t])]);
    values[out_arg][t] = total + (values[bias_arg] == nullptr ? 0 : values[bias_arg][t]);
  }
}

template <bool Forgets>
void run_tally(const ck_call* call) {
  const auto floats = [&](int arg) { return static_cast<float*>(call->node->args[arg]->data); };
  const auto* ids = static_cast<const int32_t*>(call->node->args[ids_arg]->data);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    float& total = floats(total_arg)[t];
    total = static_cast<float>((Forgets ? 0 : total) + factor(call->node) * floats(table_arg)[ids[t]]);
    floats(out_arg)[t] = total + (call->node->args[bias_arg] == nullptr ? 0 : floats(bias_arg)[t]);
  }
}

struct Tally {
  static constexpr std::array dtypes{fp32, int32, fp32, fp32, fp32};
  std::array<ck_arg_spec, 5> args{{
      {sizeof(ck_arg_spec), "table", "v", fp32, CK_ARG_IN},
      {sizeof(ck_arg_spec), "ids", "t", int32, CK_ARG_IN, 'v'},
      {sizeof(ck_arg_spec), "total", "t", fp32, CK_ARG_STATE},
      {sizeof(ck_arg_spec), "out", "t", fp32, CK_ARG_OUT},
      {sizeof(ck_arg_spec), "bias", "t", fp32, CK_ARG_IN, 0, CK_ARG_OPTIONAL},
  }};
  std::array<const char*, 2> signs{"plus", "minus"};
  ck_attr minus{sizeof minus, 1};
  ck_attr three{sizeof three, 3};
  ck_attr_spec sign{sizeof sign, "sign", CK_ATTR_CHOICE, &minus, nullptr, signs.data(), signs.size()};
  ck_attr_spec step{sizeof step, "step", CK_ATTR_INTEGER, nullptr, &three};
  std::array<const ck_arg_spec*, 5> arg_list{args.data(), &args[1], &args[2], &args[3], &args[4]};
  std::array<const ck_attr_spec*, 2> attr_list{&sign, &step};
  ck_op op{sizeof op,        "tally", arg_list.data(), arg_list.size(), attr_list.data(),
           attr_list.size(), "t",     tally_reference};
  ck_kernel kernel{.struct_size = sizeof kernel,
                   .name = "tally",
                   .op = "tally",
                   .dtypes = dtypes.data(),
                   .arg_count = dtypes.size(),
                   .attr_count = 2,
                   .run = run_tally<false>};

  std::shared_ptr<const Backend> load(const char* name = "first") const {
    const ck_op* op_list = &op;
    const ck_kernel* kernel_list = &kernel;
    const ck_backend table{
        sizeof table, CK_ABI_MAJOR, CK_ABI_MINOR, name, "", 0, 0, &kernel_list, 1, &op_list, 1};
    return std::make_shared<Backend>(Backend::from_table(&table));
  }

  conformance::KernelReport check() const {
    const BackendSet set{.backends = {load()}};
    return conformance::check_backend(*set.backends[0], ops_of(set), set.host, {}).at(0);
  }
};

BOOST_AUTO_TEST_CASE(a_definition_becomes_a_spec) {
  const Tally tally;
  const OpRegistry ops = ops_of({.backends = {tally.load()}});
  const OpSpec& spec = ops.at("tally");
  BOOST_TEST(spec.args.at(ids_arg).indexes == 'v');
  BOOST_TEST((spec.args.at(total_arg).direction == Direction::state));
  BOOST_TEST(spec.args.at(bias_arg).optional);
  BOOST_TEST((spec.attrs.at(sign_attr).fallback == Value(std::string("minus"))));
  BOOST_TEST(!spec.attrs.at(step_attr).fallback);
}

BOOST_AUTO_TEST_CASE(state_is_by_position_only_if_an_argument_indexes_it) {
  Tally tally;
  const auto state = [&] { return ops_of({.backends = {tally.load()}}).at("tally").state; };
  BOOST_TEST((state() == StateKind::running));
  tally.args[total_arg].axes = "v";
  BOOST_TEST((state() == StateKind::by_position));
}

BOOST_AUTO_TEST_CASE(conformance_uses_the_reference_through_several_steps) {
  Tally tally;
  BOOST_TEST(conformance::conforms({tally.check()}));
  tally.kernel.run = run_tally<true>;
  BOOST_TEST(contains(tally.check().failures.at(0).cause, "step 2 of 3"));
  tally.op.check = [](const ck_node* /*node*/) -> const char* { std::abort(); };
  BOOST_TEST(contains(tally.check().failures.at(0).cause, "the op's check: it crashed"));
}

BOOST_AUTO_TEST_CASE(a_clash_names_both_owners) {
  Tally tally;
  BOOST_TEST(fails_with("backend 'second' defines op 'tally', which backend 'first' defines too",
                        [&] { ops_of({.backends = {tally.load(), tally.load("second")}}); }));
  tally.op.name = "add";
  BOOST_TEST(fails_with("backend 'first' defines op 'add', which is built in",
                        [&] { ops_of({.backends = {tally.load()}}); }));
}

BOOST_AUTO_TEST_CASE(malformed_definitions_are_refused_on_load) {
  const std::vector<std::pair<const char*, void (*)(Tally&)>> faults{
      {"op 0: its struct_size 8 is too small", [](Tally& t) { t.op.struct_size = 8; }},
      {"op 0: it has no name", [](Tally& t) { t.op.name = nullptr; }},
      {"'tally': it lacks a reference", [](Tally& t) { t.op.reference = nullptr; }},
      {"it lacks loops", [](Tally& t) { t.op.loops = nullptr; }},
      {"it lacks loops", [](Tally& t) { t.op.loops = ""; }},
      {"must be at most 8 letters", [](Tally& t) { t.op.loops = "abcdefghi"; }},
      {"loop 't' is declared twice", [](Tally& t) { t.op.loops = "tt"; }},
      {"loop 'x' is no axis of a required", [](Tally& t) { t.op.loops = t.args[bias_arg].axes = "x"; }},
      {"no list of 5 arguments", [](Tally& t) { t.op.args = nullptr; }},
      {"argument 1: it is null", [](Tally& t) { t.arg_list[1] = nullptr; }},
      {"one argument has no name", [](Tally& t) { t.args[1].name = nullptr; }},
      {"argument 'out' is declared twice", [](Tally& t) { t.args[0].name = "out"; }},
      {"its axes \"t,e\" must be", [](Tally& t) { t.args[0].axes = "t,e"; }},
      {"its direction 3 is unknown", [](Tally& t) { t.args[0].direction = 3; }},
      {"it has no dtypes", [](Tally& t) { t.args[0].dtypes = 0; }},
      {"only an input can be int32", [](Tally& t) { t.args[out_arg].dtypes = int32; }},
      {"it mixes int32", [](Tally& t) { t.args[0].dtypes |= int32; }},
      {"it indexes an axis, but is not int32", [](Tally& t) { t.args[0].indexes = 't'; }},
      {"'ids' indexes no axis", [](Tally& t) { t.args[ids_arg].indexes = 'z'; }},
      {"it has no required output", [](Tally& t) { t.args[out_arg].flags = CK_ARG_OPTIONAL; }},
      {"attribute 'sign' is declared twice", [](Tally& t) { t.step.name = "sign"; }},
      {"attribute 1: its type 9 is unknown", [](Tally& t) { t.step.type = 9; }},
      {"it needs a default or a sample", [](Tally& t) { t.step.sample = nullptr; }},
      {"it has no list of choices", [](Tally& t) { t.sign.choices = nullptr; }},
      {"choice 'plus' is declared twice", [](Tally& t) { t.signs[1] = "plus"; }},
      {"its default: there is no choice -1", [](Tally& t) { t.minus.integer = -1; }},
      {"its sample: its struct_size 0", [](Tally& t) { t.three.struct_size = 0; }},
      {"its sample: it has no list of 2 numbers", [](Tally& t) { t.three.list_size = 2; }},
  };
  for (const auto& [cause, plant] : faults) {
    Tally tally;
    plant(tally);
    BOOST_TEST(fails_with(cause, [&] { tally.load(); }));
  }
}

}  // namespace
}  // namespace ck::test
