#include "host/discovery.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <set>
#include <sstream>

#include <boost/dll/runtime_symbol_info.hpp>
#include <fmt/format.h>

#include "host/cpu.hpp"

namespace ck {
namespace {

// The shared library that holds this code. It is empty in a program, which the loader gives no name.
// It is found as the library loads, because the loader's name for it may be relative.
const fs::path own_library = [] {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(&own_library, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::error_code nameless;
  return fs::canonical(object->l_name, nameless);
}();

fs::path own_backend_folder() {
  if (!own_library.empty()) return own_library.parent_path() / "ckernel/backends";
  return (boost::dll::program_location().parent_path() / CKERNEL_BACKENDS_FROM_CORE).lexically_normal();
}

BackendFile inspect(const fs::path& path, const ck_host& host) {
  BackendFile file{path};
  try {
    file.backend = std::make_shared<const Backend>(Backend::load(path, host));
    if (const ck_features missing = file.backend->features & ~host.features; missing != 0) {
      file.problem =
          fmt::format("it needs CPU features that are not available: {}", describe_missing(missing));
    }
  } catch (const Error& error) {
    file.problem = error.what();
  }
  return file;
}

std::set<fs::path> libraries_in(const fs::path& folder) {
  std::set<fs::path> paths;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().extension() == ".so") paths.insert(entry.path());
  }
  return paths;
}

[[noreturn]] void fail_not_found(std::string_view what) {
  std::string folders;
  for (const fs::path& folder : backend_folders()) folders += (folders.empty() ? "" : ", ") + folder.string();
  throw BackendUnavailable(fmt::format("no {} was found in {}", what, folders));
}

std::shared_ptr<const Backend> find_requested(const std::string& request,
                                              const std::vector<BackendFile>& files, const ck_host& host) {
  const auto named = [&](const BackendFile& file) {
    return file.backend ? file.backend->name == request : file.path.stem() == request;
  };
  BackendFile chosen;
  if (request.find('/') != std::string::npos || request.ends_with(".so")) {
    chosen = inspect(request, host);
  } else if (const auto found = std::ranges::find_if(files, named); found != files.end()) {
    chosen = *found;
  } else {
    fail_not_found(fmt::format("backend '{}'", request));
  }
  if (!chosen.problem.empty())
    throw BackendUnavailable(fmt::format("{}: {}", chosen.path.string(), chosen.problem));
  return chosen.backend;
}

bool may_fill_in(const Backend& other, const Backend& named) {
  return other.name != named.name && (!named.caps_priority || other.priority() <= named.priority());
}

BackendSet gather(const std::string& request, bool strict) {
  BackendSet set{detect_host()};
  const std::vector<BackendFile> files = discover_backends(set.host);
  if (request != "auto") {
    set.preferred = find_requested(request, files, set.host);
    set.backends.push_back(set.preferred);
    if (strict) return set;
  }
  for (const BackendFile& file : files) {
    if (!file.backend) warn("{}: {}", file.path.string(), file.problem);
    if (!file.problem.empty() || !file.backend->automatic) continue;
    if (!set.preferred || may_fill_in(*file.backend, *set.preferred)) set.backends.push_back(file.backend);
  }
  if (set.backends.empty()) fail_not_found("usable backend");
  return set;
}

}  // namespace

std::vector<fs::path> backend_folders() {
  std::vector<fs::path> folders{own_backend_folder()};
  const char* variable = std::getenv("CKERNEL_BACKEND_PATH");
  std::istringstream list(variable == nullptr ? "" : variable);
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

std::vector<BackendFile> discover_backends(const ck_host& host) {
  std::vector<BackendFile> files;
  std::set<std::string> names;
  for (const fs::path& folder : backend_folders()) {
    for (const fs::path& path : libraries_in(folder)) {
      BackendFile& file = files.emplace_back(inspect(path, host));
      if (file.backend && !names.insert(file.backend->name).second) {
        file.problem = fmt::format("a backend named '{}' was found before it", file.backend->name);
      }
    }
  }
  return files;
}

BackendSet select_backends(const std::string& request, bool strict) {
  BackendSet set = gather(request, strict);
  if (set.preferred && set.preferred->emitter && set.preferred->kernels.empty()) {
    throw BackendUnavailable(
        fmt::format("backend '{}' runs nothing here: it writes programs for another compiler, as {}", request,
                    fmt::join(set.preferred->emitter->formats, " or ")),
        Remedy::emit_instead);
  }
  return set;
}

BackendSet select_graph_backend(const std::string& request) {
  BackendSet set = gather(request, false);
  if (!set.preferred || !set.preferred->emitter)
    throw BackendUnavailable(fmt::format("'{}' is not a graph backend, so it cannot emit", request));
  return set;
}

}  // namespace ck
