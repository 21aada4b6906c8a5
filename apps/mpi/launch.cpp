#include "mpi/launch.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include <boost/dll/runtime_symbol_info.hpp>

#include "support/error.hpp"

namespace ck {
namespace {

long launched_count() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return 1;
}

}  // namespace

std::unique_ptr<Ranks> join_ranks() {
  const long count = launched_count();
  if (count <= 1) return std::make_unique<Ranks>();
  const auto path = (boost::dll::program_location().parent_path() / CKERNEL_MPI_MODULE).lexically_normal();
  // MPI's own plugins need its symbols. It is never unloaded.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "ckernel_mpi_ranks_2");
  if (entry == nullptr)
    fail("cannot run as {} ranks, as ckernel's MPI module is not installed: {}", count, dlerror());
  std::unique_ptr<Ranks> ranks(reinterpret_cast<Ranks* (*)()>(entry)());
  if (!ranks) fail("this MPI library cannot be called from a second thread");
  if (ranks->count() != count) {
    fail("{} processes were started, but MPI knows of {}; use the mpirun of the library that {} links", count,
         ranks->count(), path.string());
  }
  return ranks;
}

}  // namespace ck
