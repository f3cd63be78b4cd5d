#include "support/worker/locate.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "support/build_id.h"
#include "support/fail.h"

namespace kiln {

std::string own_file() {
  static const char kAnchor = 0;
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(&kAnchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // The loader has no name for the executable.
  const bool in_library = object != nullptr && object->l_name[0] != '\0';
  const std::filesystem::path file = in_library ? object->l_name : "/proc/self/exe";
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(file, error);
  return error ? file : real;
}

std::string find_worker(const std::string& file) {
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  std::string tried;
  const std::string own = fmt::format("kiln-{}", version());
  for (const std::string& place : {own, std::string("."), std::string("../bin")}) {
    std::string worker = (folder / place / "kiln-worker").lexically_normal();
    if (access(worker.c_str(), X_OK) == 0) return worker;
    tried += (tried.empty() ? "" : ", ") + worker;
  }
  fail(ErrorCode::io,
       "tuning needs the program kiln-worker, as does the self-test. It comes with Kiln; tried {}",
       tried);
}

}  // namespace kiln
