#include "host/binding.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdint>
#include <vector>

namespace ck {

CpuMask::CpuMask(const Cpus& cpus) {
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof sets_, sets_.data());
}

CpuMask CpuMask::of_this_thread() {
  CpuMask mask(Cpus{});
  sched_getaffinity(0, sizeof mask.sets_, mask.sets_.data());
  return mask;
}

Cpus CpuMask::cpus() const {
  Cpus found;
  for (int cpu = 0; cpu < max_cpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof sets_, sets_.data())) found.push_back(cpu);
  }
  return found;
}

bool CpuMask::has_this_thread() const { return CPU_ISSET_S(sched_getcpu(), sizeof sets_, sets_.data()); }

CpuMask CpuMask::operator&(const CpuMask& other) const {
  CpuMask both(Cpus{});
  CPU_AND_S(sizeof sets_, both.sets_.data(), sets_.data(), other.sets_.data());
  return both;
}

bool CpuMask::bind(pthread_t thread) const {
  return pthread_setaffinity_np(thread, sizeof sets_, sets_.data()) == 0;
}

CpuVisit::CpuVisit(const CpuMask& cpus) {
  if (cpus.has_this_thread()) return;
  const CpuMask own = CpuMask::of_this_thread();
  if ((own & cpus).bind(pthread_self())) before_ = own;
}

CpuVisit::~CpuVisit() {
  if (before_) before_->bind(pthread_self());
}

// hwloc would report `numactl --localalloc` as no policy.
Topology::MemoryPolicy memory_policy_of_this_thread() {
  int mode = MPOL_DEFAULT;
  if (syscall(SYS_get_mempolicy, &mode, nullptr, 0UL, nullptr, 0UL) != 0)
    return Topology::MemoryPolicy::refused;
  return mode == MPOL_DEFAULT ? Topology::MemoryPolicy::ours : Topology::MemoryPolicy::users;
}

int prefer_nodes(std::span<std::byte> memory, std::span<const int> nodes) {
  constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask;
  for (const int node : nodes) {
    if (node / word_bits >= mask.size()) mask.resize(node / word_bits + 1);
    mask[node / word_bits] |= 1UL << node % word_bits;
  }
  const auto start = reinterpret_cast<uintptr_t>(memory.data());
  const uintptr_t skipped = start % sysconf(_SC_PAGESIZE);
  const long mode = nodes.size() == 1 ? MPOL_PREFERRED : MPOL_INTERLEAVE;
  // Linux reads one bit fewer than it is told.
  const size_t bits = mask.size() * word_bits + 1;
  const long result =
      syscall(SYS_mbind, start - skipped, memory.size() + skipped, mode, mask.data(), bits, 0UL);
  return result == 0 ? 0 : errno;
}

}  // namespace ck
