#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/backend.hpp"
#include "support/error.hpp"

namespace ck {

/// The backend that was asked for cannot be used.
class BackendUnavailable : public Error {
 public:
  using Error::Error;
};

struct BackendFile {
  fs::path path;
  /// Null if the file did not load.
  std::shared_ptr<const Backend> backend;
  /// Why it cannot be used here. Empty if it can.
  std::string problem;
};

/// The folder beside the core, then those of CKERNEL_BACKEND_PATH. Never the working directory.
std::vector<fs::path> backend_folders();
/// Every .so file in those folders. Of two backends with one name, the first counts.
std::vector<BackendFile> discover_backends(const ck_host& host);

/// The backends that a plan may draw on.
struct BackendSet {
  ck_host host{};
  std::vector<std::shared_ptr<const Backend>> backends;
  /// Its kernels come before all others, whatever their priority. May be null.
  std::shared_ptr<const Backend> preferred;
  /// Plans take only kernels that declare CK_KERNEL_BATCH_INVARIANT.
  bool only_batch_invariant = false;
};

/// `request` is "auto", a backend's name or the path of its file. A named backend is preferred and
/// leaves what it lacks to the automatic ones, or with `strict` to none. See also Backend::caps_priority.
BackendSet select_backends(const std::string& request = "auto", bool strict = false);

/// The same for a graph backend, which becomes the preferred one. The others only define ops.
BackendSet select_graph_backend(const std::string& request);

}  // namespace ck
