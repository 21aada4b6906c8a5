#include <array>

#include "helpers/testing.hpp"
#include "host/cpu.hpp"
#include "plan/kernel_choice.hpp"

namespace ck::test {
namespace {

void copy_stub(const std::string& name, const TempDir& folder) {
  fs::copy_file(fs::path(CKERNEL_STUBS) / (name + ".so"), folder.path() / (name + ".so"));
}

bool has(const BackendSet& set, std::string_view name) {
  return std::ranges::count(set.backends, name, &Backend::name) == 1;
}

BOOST_AUTO_TEST_CASE(bad_files_are_named_and_the_others_load) {
  const TempDir folder;
  folder.write("garbage.so", "This is no library.");
  for (const char* stub : {"sound", "no_entry", "other_major", "malformed"}) copy_stub(stub, folder);
  const ScopedEnv path("CKERNEL_BACKEND_PATH", folder.path().c_str());

  const std::vector<BackendFile> files = discover_backends(detect_host());
  const std::vector<std::pair<std::string, std::string>> problems{
      {"garbage", "it is not a loadable library"},
      {"no_entry", "it does not export ckernel_backend"},
      {"other_major", "it was built for ABI 99."},
      {"malformed", "it has no list of 3 kernels"},
  };
  for (const auto& entry : problems) {
    const fs::path file = folder.path() / (entry.first + ".so");
    const auto found = std::ranges::find(files, file, &BackendFile::path);
    BOOST_TEST_REQUIRE((found != files.end()));
    BOOST_TEST(contains(found->problem, entry.second));
    BOOST_TEST(fails_with(file.string() + ": " + entry.second, [&] { select_backends(entry.first); }));
    BOOST_CHECK_THROW(select_backends(file), BackendUnavailable);
  }
  const BackendSet set = select_backends();
  BOOST_TEST(has(set, "sound"));
  BOOST_TEST(has(set, "scalar"));
}

BOOST_AUTO_TEST_CASE(a_backend_that_is_missing_lists_the_folders_searched) {
  const ScopedEnv path("CKERNEL_BACKEND_PATH", "/first:/second");
  BOOST_TEST(fails_with("/ckernel/backends, /first, /second", [] { select_backends("absent"); }));
}

BOOST_AUTO_TEST_CASE(the_working_directory_is_not_searched) {
  const TempDir folder;
  copy_stub("sound", folder);
  const fs::path before = fs::current_path();
  fs::current_path(folder.path());
  for (const char* variable : {static_cast<const char*>(nullptr), "", ":", "/nonexistent::"}) {
    const ScopedEnv path("CKERNEL_BACKEND_PATH", variable);
    BOOST_TEST(!has(select_backends(), "sound"));
    BOOST_TEST(fails_with("no backend 'sound' was found", [] { select_backends("sound"); }));
  }
  BOOST_TEST(has(select_backends("sound.so"), "sound"));
  fs::current_path(before);
}

/// A sound table with one kernel, which knows linear's first three arguments and no attribute.
struct Table {
  static constexpr std::array<ck_dtype_set, 3> dtypes{bit(DType::fp32), bit(DType::fp32), bit(DType::fp32)};
  ck_kernel kernel{.struct_size = sizeof kernel,
                   .name = "plain",
                   .op = "linear",
                   .dtypes = dtypes.data(),
                   .arg_count = dtypes.size(),
                   .run = [](const ck_call* /*call*/) {},
                   .leave = [] {}};
  const ck_kernel* listed = &kernel;
  ck_backend backend{.struct_size = sizeof backend,
                     .abi_major = CK_ABI_MAJOR,
                     .name = "test",
                     .kernels = &listed,
                     .kernel_count = 1};
};

BOOST_AUTO_TEST_CASE(malformed_tables_are_refused) {
  const std::vector<std::pair<const char*, void (*)(Table&)>> faults{
      {"struct_size 16 is too small", [](Table& t) { t.backend.struct_size = 16; }},
      {"has no name", [](Table& t) { t.backend.name = ""; }},
      {"no list of 1000000 kernels", [](Table& t) { t.backend.kernel_count = 1'000'000; }},
      {"no list of 2 ops", [](Table& t) { t.backend.op_count = 2; }},
      {"kernel 0: it is null", [](Table& t) { t.listed = nullptr; }},
      {"kernel 0: its struct_size 0 is too small", [](Table& t) { t.kernel.struct_size = 0; }},
      {"kernel 0: it lacks a name or an op", [](Table& t) { t.kernel.op = nullptr; }},
      {"kernel 0: it lacks dtypes", [](Table& t) { t.kernel.dtypes = nullptr; }},
      {"kernel 0: it lacks a run function", [](Table& t) { t.kernel.run = nullptr; }},
  };
  for (const auto& [cause, plant] : faults) {
    Table table;
    plant(table);
    BOOST_TEST(fails_with(cause, [&] { Backend::from_table(&table.backend); }));
  }
  BOOST_TEST(fails_with("returned null", [] { Backend::from_table(nullptr); }));
}

BOOST_AUTO_TEST_CASE(what_a_shorter_struct_lacks_is_zero) {
  Table table;
  table.kernel.struct_size = offsetof(ck_kernel, enter);
  table.backend.struct_size = offsetof(ck_backend, ops);
  table.backend.op_count = 5;
  const Backend backend = Backend::from_table(&table.backend);
  BOOST_TEST(backend.ops.empty());
  BOOST_TEST((backend.kernels.at(0).run == table.kernel.run));
  BOOST_TEST((backend.kernels.at(0).leave == nullptr));
}

BOOST_AUTO_TEST_CASE(a_newer_minor_version_loads) {
  Table table;
  struct {
    ck_kernel kernel;
    std::array<int64_t, 32> more;
  } longer{table.kernel, {1, 2, 3}};
  longer.kernel.struct_size = sizeof longer;
  table.listed = &longer.kernel;
  table.backend.abi_minor = CK_ABI_MINOR + 1;
  BOOST_TEST((Backend::from_table(&table.backend).kernels.at(0).leave == table.kernel.leave));
}

BOOST_AUTO_TEST_CASE(a_backend_takes_the_later_dtypes_only_if_it_says_so) {
  const std::array<ck_dtype_set, 3> declared{bit(DType::fp32), ~ck_dtype_set{0}, bit(DType::fp32)};
  Table table;
  table.kernel.dtypes = declared.data();
  const Backend old = Backend::from_table(&table.backend);
  BOOST_TEST(old.kernels.at(0).dtypes[0] == declared[0]);
  BOOST_TEST((dtypes_in(old.kernels.at(0).dtypes[1]).back() == DType::q6_k));
  table.backend.flags |= CK_BACKEND_KNOWS_LEVELS;
  BOOST_TEST(Backend::from_table(&table.backend).kernels.at(0).dtypes[1] == 2 * bit(DType::fp8) - 1);
}

BOOST_AUTO_TEST_CASE(a_kernel_gets_no_node_that_uses_what_it_does_not_know) {
  const OpRegistry ops;
  const auto refusal = [&](bool with_bias, const char* activation) {
    std::vector<std::optional<Operand>> operands{Operand{"x", Role::input, DType::fp32, {2, 3}},
                                                 Operand{"w", Role::weight, DType::fp32, {4, 3}},
                                                 Operand{"y", Role::output, DType::fp32, {2, 4}}};
    if (with_bias) operands.emplace_back(Operand{"b", Role::weight, DType::fp32, {4}});
    const OpInstance op = instantiate(ops.at("linear"), operands, {{"activation", std::string(activation)}});
    return ask_kernel(Table().kernel, op, detect_host()).refusal;
  };
  BOOST_TEST(refusal(false, "none").empty());
  BOOST_TEST(refusal(true, "none") == "it does not take 'bias'");
  BOOST_TEST(refusal(false, "gelu") == "it does not know attribute 'activation'");
}

}  // namespace
}  // namespace ck::test
