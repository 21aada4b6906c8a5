#include <sched.h>

#include "helpers/testing.hpp"
#include "host/cpu.hpp"
#include "host/resources.hpp"
#include "host/team.hpp"

namespace ck::test {
namespace {

void mount_usual_cgroups(const TempDir& root) {
  root.write("proc/self/mountinfo",
             "25 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
             "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
             "31 30 0:27 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
             "32 30 0:28 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n");
}

}  // namespace

BOOST_AUTO_TEST_SUITE(machine)

BOOST_AUTO_TEST_CASE(a_feature_counts_only_if_the_system_saves_its_registers) {
  CpuRegisters cpu{~0U, ~0U, ~0U, ~0U, ~0U, 1};
  const auto features_with = [&](uint64_t xcr0) {
    cpu.xcr0 = xcr0;
    return describe_features(usable_features(cpu));
  };
  BOOST_TEST(features_with(0x3) == "none");
  BOOST_TEST(features_with(0x7) == "avx2 fma f16c avx_vnni");
  BOOST_TEST(features_with(0xE7).ends_with("avx512vl avx512_vnni avx512_bf16"));
  BOOST_TEST(features_with(0x600E7).ends_with("amx_tile amx_bf16 amx_int8"));
  cpu.tile_palettes = 0;
  BOOST_TEST(features_with(0x600E7).ends_with(" avx512_bf16"));
  cpu.is_amd = true;
  BOOST_TEST(features_with(0xE7).ends_with("avx512_bf16 fast_avx512_bf16"));
  BOOST_TEST(features_with(0x7) == "avx2 fma f16c avx_vnni");
}

BOOST_AUTO_TEST_CASE(amx_counts_only_once_linux_has_permitted_it) {
  constexpr ck_features all = CK_CPU_AVX512F | CK_CPU_AMX_TILE | CK_CPU_AMX_BF16 | CK_CPU_AMX_INT8;
  BOOST_TEST(permitted_features(all, [] { return true; }) == all);
  BOOST_TEST(describe_features(permitted_features(all, [] { return false; })) == "avx512f");
  // The permission makes every signal frame larger, so it is not asked for in vain.
  BOOST_TEST(describe_features(permitted_features(
                 CK_CPU_AVX2, []() -> bool { throw std::logic_error("asked"); })) == "avx2");
}

BOOST_AUTO_TEST_CASE(arm_features_are_the_bits_that_linux_documents) {
  constexpr uint32_t cortex_a53 = 0x8FF;
  constexpr uint32_t neoverse_n1 = 0x10119FFF;
  BOOST_TEST(describe_features(usable_features({.arm_hwcap = cortex_a53})) == "neon");
  BOOST_TEST(describe_features(usable_features({.arm_hwcap = neoverse_n1})) == "neon dotprod");
  BOOST_TEST(describe_features(usable_features({.arm_hwcap = neoverse_n1, .arm_hwcap2 = 0x2000})) ==
             "neon dotprod i8mm");
}

BOOST_AUTO_TEST_CASE(a_cap_of_arm_leaves_x86_alone) {
  for (const auto& [isa, left] : {std::pair{"neon", "neon avx2"},
                                  {"dotprod", "neon dotprod avx2"},
                                  {"i8mm", "neon dotprod i8mm avx2"}}) {
    const ScopedEnv cap("CKERNEL_MAX_ISA", isa);
    BOOST_TEST(describe_features(isa_cap()).starts_with(left), isa);
  }
}

#ifdef __x86_64__
BOOST_AUTO_TEST_CASE(detection_agrees_with_the_compilers) {
  const ScopedEnv uncapped("CKERNEL_MAX_ISA", nullptr);
  const ck_features features = detect_host().features;
  BOOST_TEST(((features & CK_CPU_AVX2) != 0) == (__builtin_cpu_supports("avx2") != 0));
  BOOST_TEST(((features & CK_CPU_FMA) != 0) == (__builtin_cpu_supports("fma") != 0));
  BOOST_TEST(((features & CK_CPU_AVX512BW) != 0) == (__builtin_cpu_supports("avx512bw") != 0));
}
#endif

BOOST_AUTO_TEST_CASE(the_environment_caps_the_features) {
  const auto capped_to = [](const char* isa) {
    const ScopedEnv cap("CKERNEL_MAX_ISA", isa);
    return detect_host().features;
  };
  BOOST_TEST(capped_to("scalar") == 0);
  BOOST_TEST(capped_to("AVX2") == (capped_to(nullptr) & (CK_CPU_AVX2 | CK_CPU_FMA | CK_CPU_F16C |
                                                         CK_CPU_NEON | CK_CPU_DOTPROD | CK_CPU_I8MM)));
  const ck_features present = capped_to(nullptr);
  const ScopedEnv cap("CKERNEL_MAX_ISA", "scalar");
  BOOST_TEST((present == 0 || contains(describe_missing(present), "CKERNEL_MAX_ISA hides")));
  BOOST_TEST(fails_with("CKERNEL_MAX_ISA is \"avx3\"", [&] { capped_to("avx3"); }));
}

BOOST_AUTO_TEST_CASE(the_tightest_cgroup_v2_quota_counts) {
  const TempDir root;
  mount_usual_cgroups(root);
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  BOOST_TEST(cgroup_cpu_quota(root.path()) == unlimited);
  root.write("sys/fs/cgroup/a/cpu.max", "400000 100000\n");
  BOOST_TEST(cgroup_cpu_quota(root.path()) == 4);
  root.write("sys/fs/cgroup/cpu.max", "50000 100000\n");
  BOOST_TEST(cgroup_cpu_quota(root.path()) == 1);
}

BOOST_AUTO_TEST_CASE(a_cgroup_limits_memory) {
  const TempDir root;
  mount_usual_cgroups(root);
  root.write("proc/self/cgroup", "3:memory:/old\n0::/new\n");
  root.write("sys/fs/cgroup/new/memory.max", "max\n");
  BOOST_TEST(cgroup_memory_limit(root.path()) == unlimited);
  root.write("sys/fs/cgroup/new/memory.max", "8000000000\n");
  BOOST_TEST(cgroup_memory_limit(root.path()) == 8'000'000'000);
  root.write("sys/fs/cgroup/new/memory.high", "max\n");
  BOOST_TEST(cgroup_memory_limit(root.path()) == 8'000'000'000);
  root.write("sys/fs/cgroup/new/memory.high", "6000000000\n");
  BOOST_TEST(cgroup_memory_limit(root.path()) == 6'000'000'000);
  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "4096\n");
  BOOST_TEST(cgroup_memory_limit(root.path()) == 4096);
}

BOOST_AUTO_TEST_CASE(a_cgroup_v1_quota_is_rounded_down) {
  const TempDir root;
  mount_usual_cgroups(root);
  root.write("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  BOOST_TEST(cgroup_cpu_quota(root.path()) == unlimited);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "765000\n");
  BOOST_TEST(cgroup_cpu_quota(root.path()) == 7);
}

BOOST_AUTO_TEST_CASE(a_cgroup_is_found_wherever_it_is_mounted) {
  const auto quota_with = [](std::string_view mount, const std::string& group) {
    const TempDir root;
    root.write("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/pod/app\n0::/pod/app\n");
    root.write("proc/self/mountinfo", fmt::format("40 30 0:33 {}\n", mount));
    root.write(group + "/cpu.cfs_period_us", "100000\n");
    root.write(group + "/cpu.cfs_quota_us", "300000\n");
    return cgroup_cpu_quota(root.path());
  };
  BOOST_TEST(quota_with("/ /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct", "sys/fs/cgroup/cpu") == 3);
  BOOST_TEST(quota_with("/ /cg/a\\040b rw master:1 shared:2 - cgroup  rw,cpuacct,cpu", "cg/a b/pod") == 3);
  BOOST_TEST(quota_with("/pod /cg ro - cgroup none rw,cpu,cpuacct", "cg/app") == 3);
  BOOST_TEST(quota_with("/pod/app /cg ro - cgroup none rw,cpu,cpuacct", "cg") == 3);
  BOOST_TEST(quota_with("/ /cg/unified rw - cgroup2 none rw", "cg/unified/pod/app") == 3);
  BOOST_TEST(quota_with("/pod/other /cg ro - cgroup none rw,cpu,cpuacct", "cg") == unlimited);
  BOOST_TEST(quota_with("/ /cg rw - cgroup none rw,cpuset", "cg") == unlimited);
}

BOOST_AUTO_TEST_CASE(the_default_thread_count_follows_affinity) {
  cpu_set_t before;
  cpu_set_t one{};
  sched_getaffinity(0, sizeof before, &before);
  CPU_SET(sched_getcpu(), &one);
  BOOST_TEST_REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  BOOST_TEST(default_thread_count() == 1);
  sched_setaffinity(0, sizeof before, &before);
}

BOOST_AUTO_TEST_CASE(the_default_thread_count_is_within_the_quota) {
  const auto count_with = [&](const char* quota) {
    const TempDir root;
    mount_usual_cgroups(root);
    root.write("proc/self/cgroup", "0::/\n");
    root.write("sys/fs/cgroup/cpu.max", quota);
    return default_thread_count(root.path());
  };
  BOOST_TEST(count_with("max 100000") == useful_threads(usable_topology(), unlimited));
  BOOST_TEST(count_with("150000 100000") == 1);
}

BOOST_AUTO_TEST_CASE(each_cap_ends_at_its_own_feature) {
  for (const auto& [isa, last] : {std::pair{"avx2", "f16c"},
                                  {"avx_vnni", "f16c avx_vnni"},
                                  {"avx512", "f16c avx512f avx512bw avx512dq avx512vl"},
                                  {"avx512_vnni", "avx512_vnni"},
                                  {"avx512_bf16", "avx512_bf16"}}) {
    const ScopedEnv cap("CKERNEL_MAX_ISA", isa);
    BOOST_TEST(describe_features(isa_cap()).ends_with(last), isa);
  }
}

BOOST_AUTO_TEST_CASE(a_feature_that_is_present_and_not_capped_was_refused_by_linux) {
  const ScopedEnv uncapped("CKERNEL_MAX_ISA", nullptr);
  const ck_features present = detect_host().features;
  BOOST_TEST((present == 0 || contains(describe_missing(present), "Linux refused")));
}

BOOST_AUTO_TEST_CASE(memory_that_is_mapped_but_untouched_is_not_available) {
  constexpr int64_t petabyte = int64_t{1} << 50;
  const auto check = [] { check_that_it_fits("a job", {{"data", 1000}}); };
  count_as_taken(petabyte);
  BOOST_TEST(fails_with("but 0 B of memory is available", check));
  count_as_taken(-petabyte);
  BOOST_CHECK_NO_THROW(check());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
