#include "host/backend.hpp"

#include <cstddef>

#include <boost/dll/shared_library.hpp>

#include "support/error.hpp"

namespace ck {
namespace {

// Where the structs of ABI 1.0 end.
constexpr size_t first_backend_size = offsetof(ck_backend, kernel_count) + sizeof(size_t);
constexpr size_t first_kernel_size = offsetof(ck_kernel, leave) + sizeof(void*);

constexpr size_t max_kernels = 10'000;

ck_kernel read_kernel(const ck_kernel* theirs) {
  if (theirs == nullptr) fail("it is null");
  if (theirs->struct_size < first_kernel_size) fail("its struct_size {} is too small", theirs->struct_size);
  const ck_kernel kernel = read_struct(*theirs);
  if (kernel.name == nullptr || kernel.op == nullptr) fail("it lacks a name or an op");
  if (kernel.dtypes == nullptr) fail("it lacks dtypes");
  if (kernel.run == nullptr) fail("it lacks a run function");
  return kernel;
}

}  // namespace

Backend Backend::from_table(const ck_backend* table) {
  if (table == nullptr) fail("its entry point returned null");
  if (table->abi_major != CK_ABI_MAJOR) {
    fail("it was built for ABI {}.{}, and this is ABI {}.{}", table->abi_major, table->abi_minor,
         CK_ABI_MAJOR, CK_ABI_MINOR);
  }
  if (table->struct_size < first_backend_size)
    fail("its table's struct_size {} is too small", table->struct_size);
  const ck_backend ours = read_struct(*table);
  if (ours.name == nullptr || *ours.name == '\0') fail("its table has no name");
  if (ours.kernel_count > max_kernels || (ours.kernel_count > 0 && ours.kernels == nullptr)) {
    fail("its table has no list of {} kernels", ours.kernel_count);
  }
  Backend backend{.name = ours.name,
                  .description = ours.description == nullptr ? "" : ours.description,
                  .features = ours.features,
                  .automatic = (ours.flags & CK_BACKEND_NOT_AUTOMATIC) == 0};
  for (size_t i = 0; i < ours.kernel_count; ++i) {
    backend.kernels.push_back(
        about(fmt::format("kernel {}", i), [&] { return read_kernel(ours.kernels[i]); }));
  }
  return backend;
}

Backend Backend::load(const fs::path& file, const ck_host& host) {
  namespace dll = boost::dll;
  constexpr const char* entry_name = "ckernel_backend";
  const auto library = std::make_shared<dll::shared_library>();
  std::error_code error;
  library->load(fs::absolute(file), dll::load_mode::rtld_now | dll::load_mode::rtld_local, error);
  if (error) {
    const char* cause = dlerror();
    fail("it is not a loadable library: {}", cause == nullptr ? error.message() : cause);
  }
  if (!library->has(entry_name)) fail("it does not export {}", entry_name);
  Backend backend = from_table(library->get<decltype(ckernel_backend)>(entry_name)(&host));
  backend.library = library;
  return backend;
}

int64_t Backend::priority() const {
  return kernels.empty() ? 0 : std::ranges::max(kernels, {}, &ck_kernel::priority).priority;
}

}  // namespace ck
