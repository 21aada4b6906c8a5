#include "host/backend.hpp"

#include <cstddef>

#include <boost/dll/shared_library.hpp>

#include "support/error.hpp"

namespace ck {
namespace {

ck_kernel checked_kernel(const ck_kernel& kernel) {
  if (is_blank(kernel.name) || is_blank(kernel.op)) fail("it lacks a name or an op");
  if (kernel.dtypes == nullptr) fail("it lacks dtypes");
  if (kernel.run == nullptr) fail("it lacks a run function");
  return kernel;
}

// A kernel that declares all dtypes means all that there were when it was written.
void limit_to_dtypes(Backend& backend, ck_dtype_set known) {
  for (ck_kernel& kernel : backend.kernels) {
    std::vector<ck_dtype_set> dtypes(kernel.dtypes, kernel.dtypes + kernel.arg_count);
    for (ck_dtype_set& taken : dtypes) taken &= known;
    backend.known_dtypes.push_back(std::make_shared<const std::vector<ck_dtype_set>>(std::move(dtypes)));
    kernel.dtypes = backend.known_dtypes.back()->data();
  }
  for (OpTable& op : backend.ops) {
    for (ck_arg_spec& arg : op.args) arg.dtypes &= known;
  }
  if (backend.emitter) backend.emitter->dtypes = known;
}

}  // namespace

Backend Backend::from_table(const ck_backend* table) {
  if (table == nullptr) fail("its entry point returned null");
  if (table->abi_major != CK_ABI_MAJOR) {
    fail("it was built for ABI {}.{}, and this is ABI {}.{}", table->abi_major, table->abi_minor,
         CK_ABI_MAJOR, CK_ABI_MINOR);
  }
  if (table->struct_size < offsetof(ck_backend, ops)) {
    fail("its table's struct_size {} is too small", table->struct_size);
  }
  const ck_backend ours = read_struct(*table);
  if (is_blank(ours.name)) fail("its table has no name");
  Backend backend{.name = ours.name,
                  .description = ours.description == nullptr ? "" : ours.description,
                  .features = ours.features,
                  .automatic = (ours.flags & CK_BACKEND_NOT_AUTOMATIC) == 0,
                  .caps_priority = (ours.flags & CK_BACKEND_CAPS_PRIORITY) != 0};
  backend.kernels =
      read_list("kernel", ours.kernels, ours.kernel_count, offsetof(ck_kernel, enter), checked_kernel);
  backend.ops = read_list("op", ours.ops, ours.op_count, offsetof(ck_op, check), read_op);
  if (ours.emitter != nullptr) backend.emitter = read_emitter(*ours.emitter);
  const ck_dtype last_known =
      (ours.flags & CK_BACKEND_KNOWS_LEVELS) != 0 ? ck_dtype{CK_FP8} : ck_dtype{CK_Q6_K};
  limit_to_dtypes(backend, CK_DTYPE_BIT(last_known + 1) - 1);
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
