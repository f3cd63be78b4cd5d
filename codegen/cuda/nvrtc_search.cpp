#include "codegen/cuda/nvrtc_search.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "codegen/cuda/driver_library.h"

namespace kiln::cuda {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

constexpr int kOldestMajor = 12;
constexpr int kNewestMajor = 13;

/// Appends `suffix` to each folder that a variable such as PATH lists.
void add_listed(Folders& folders, const char* variable, const char* suffix) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr ? value : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(fs::path(folder) / suffix);
  }
}

/// The roots of the environments that this process may belong to, each with a bin/ and a lib/.
Folders prefixes() {
  Folders folders;
  // The name that it was started by. /proc/self/exe would follow a virtual environment's link.
  if (const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN)))
    folders.push_back(fs::path(program).parent_path() / "..");
  add_listed(folders, "VIRTUAL_ENV", "");
  add_listed(folders, "CONDA_PREFIX", "");
  add_listed(folders, "HOME", ".local");
  add_listed(folders, "PATH", "..");
  return folders;
}

/// Where pip may have put NVIDIA's wheels.
Folders package_folders() {
  Folders folders;
  // In Kiln's own wheel, this library is kiln/lib/libkiln.so.
  static const char kAnchor = 0;
  if (Dl_info own; dladdr(&kAnchor, &own) != 0 && fs::path(own.dli_fname).is_absolute())
    folders.push_back(fs::path(own.dli_fname).parent_path() / "../..");
  add_listed(folders, "PYTHONPATH", "");
  for (const fs::path& prefix : prefixes()) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(prefix / "lib", absent)) {
      if (!entry.path().filename().string().starts_with("python3")) continue;
      folders.push_back(entry.path() / "site-packages");
      folders.push_back(entry.path() / "dist-packages");
    }
  }
  return folders;
}

/// Those of wheels and of conda, which are tried only if they hold the file.
Folders environment_folders() {
  Folders folders;
  for (const fs::path& packages : package_folders()) {
    folders.push_back(packages / "nvidia/cu13/lib");
    folders.push_back(packages / "nvidia/cuda_nvrtc/lib");
  }
  for (const fs::path& prefix : prefixes()) folders.push_back(prefix / "lib");
  return folders;
}

}  // namespace

std::vector<std::string> nvrtc_candidates() {
  if (const char* file = std::getenv("KILN_NVRTC"); file != nullptr && *file != '\0') return {file};
  Folders toolkits;
  add_listed(toolkits, "CUDA_HOME", "lib64");
  add_listed(toolkits, "CUDA_PATH", "lib64");
  const Folders environments = environment_folders();

  std::vector<std::string> files;
  const auto add = [&](const fs::path& file) {
    if (std::ranges::count(files, file.string()) == 0) files.push_back(file);
  };
  // A driver cannot load what an NVRTC of a later major version makes.
  const int drivers = driver_version().value_or(kNewestMajor * 1000) / 1000;
  for (int major = std::clamp(drivers, kOldestMajor, kNewestMajor); major >= kOldestMajor;
       --major) {
    const std::string name = fmt::format("libnvrtc.so.{}", major);
    add(name);
    for (const fs::path& folder : toolkits) add(folder / name);
    for (const fs::path& folder : environments) {
      if (std::error_code absent; fs::exists(folder / name, absent)) add(folder / name);
    }
    add(fs::path("/usr/local/cuda/lib64") / name);
  }
  return files;
}

}  // namespace kiln::cuda
