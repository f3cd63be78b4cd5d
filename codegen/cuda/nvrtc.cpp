#include "codegen/cuda/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "codegen/cuda/delay_exit.h"
#include "codegen/cuda/nvrtc_search.h"
#include "support/fail.h"

namespace kiln::cuda {
namespace {

constexpr int kOutOfMemory = 1;
constexpr int kCompilationFailed = 6;

/// nvrtcProgram.
using Unit = struct UnitTag*;

void* open_library() {
  std::string tried;
  for (const std::string& file : nvrtc_candidates()) {
    if (void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    tried += (tried.empty() ? "" : ", ") + file;
  }
  fail(ErrorCode::device,
       "CUDA cannot be used: its compiler, NVRTC, cannot be loaded (tried {}). Install the CUDA "
       "toolkit or the wheel nvidia-cuda-nvrtc, or set KILN_NVRTC to the path of libnvrtc",
       tried);
}

class Nvrtc {
 public:
  Nvrtc() {
    call("nvrtcVersion", &major_, &minor_);
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    architectures_.resize(count);
    call("nvrtcGetSupportedArchs", architectures_.data());
    load_builtins();
  }

  [[nodiscard]] std::string version() const { return fmt::format("{}.{}", major_, minor_); }

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

  [[nodiscard]] Binary compile(const std::string& source, int capability, bool exclusive) const {
    const DelayExit delay;
    Unit unit = nullptr;
    const char* const* const no_headers = nullptr;
    call("nvrtcCreateProgram", &unit, source.c_str(), "kiln.cu", 0, no_headers, no_headers);
    const auto destroy = [this](Unit* owned) { (void)unchecked("nvrtcDestroyProgram", owned); };
    const std::unique_ptr<Unit, decltype(destroy)> guard(&unit, destroy);

    // Only a real architecture gives a CUBIN and has inline PTX checked. Without --fmad=false,
    // ptxas would fuse multiplies and adds that the program keeps apart.
    const std::string architecture =
        fmt::format("-arch=sm_{}{}", nearest(capability), exclusive ? "a" : "");
    std::vector<const char*> options = {architecture.c_str(), "--std=c++17", "--fmad=false",
                                        "--ptxas-options=-v"};
    // NVRTC's own cache initialises the driver, which a forked child could then not use.
    if (std::pair(major_, minor_) >= std::pair(12, 9)) options.push_back("--no-cache");

    const int result =
        unchecked("nvrtcCompileProgram", unit, static_cast<int>(options.size()), options.data());
    std::string log = fetch(unit, "nvrtcGetProgramLog");
    std::erase(log, '\0');
    if (result == kCompilationFailed) internal_error("NVRTC refused the generated source:\n" + log);
    check(result, "nvrtcCompileProgram", log);

    std::string ptx = fetch(unit, "nvrtcGetPTX");
    std::erase(ptx, '\0');
    return {fetch(unit, "nvrtcGetCUBIN"), std::move(ptx), std::move(log)};
  }

 private:
  void* symbol(const std::string& name) const {
    void* const found = dlsym(library_, name.c_str());
    if (found == nullptr) fail(ErrorCode::device, "CUDA cannot be used: NVRTC has no {}", name);
    return found;
  }

  template <typename... Arguments>
  [[nodiscard]] int unchecked(const std::string& name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(symbol(name))(arguments...);
  }

  template <typename... Arguments>
  void call(const std::string& name, Arguments... arguments) const {
    check(unchecked(name, arguments...), name);
  }

  void check(int result, const std::string& name, const std::string& log = "") const {
    if (result == 0) return;
    const auto text = reinterpret_cast<const char* (*)(int)>(symbol("nvrtcGetErrorString"));
    fail(result == kOutOfMemory ? ErrorCode::resource : ErrorCode::device, "{} failed with {}{}{}",
         name, text(result), log.empty() ? "" : ":\n", log);
  }

  [[nodiscard]] std::string fetch(Unit unit, const std::string& getter) const {
    std::size_t size = 0;
    call(getter + "Size", unit, &size);
    std::string bytes(size, '\0');
    if (size > 0) call(getter, unit, bytes.data());
    return bytes;
  }

  [[nodiscard]] int nearest(int capability) const {
    int best = 0;
    for (const int known : architectures_)
      best = known <= capability ? std::max(best, known) : best;
    if (best == 0) {
      fail(ErrorCode::device, "NVRTC {} cannot compile for sm_{}", version(), capability);
    }
    return best;
  }

  /// NVRTC opens this library by its bare name, which finds it off the loader's path only if it is
  /// loaded already. If it is not beside NVRTC, compiling says so.
  void load_builtins() const {
    const std::filesystem::path file = file_.parent_path() / ("libnvrtc-builtins.so." + version());
    (void)dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  }

  [[nodiscard]] std::filesystem::path locate() const {
    Dl_info place;
    expect(dladdr(symbol("nvrtcVersion"), &place) != 0, "the loader does not know NVRTC's file");
    return std::filesystem::absolute(place.dli_fname);
  }

  void* library_ = open_library();
  std::filesystem::path file_ = locate();
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;
};

const Nvrtc& nvrtc() {
  const DelayExit delay;
  static const Nvrtc loaded;
  return loaded;
}

}  // namespace

Binary compile_source(const std::string& source, int capability, bool exclusive) {
  return nvrtc().compile(source, capability, exclusive);
}

std::string nvrtc_file() { return nvrtc().file(); }

std::string nvrtc_version() { return nvrtc().version(); }

}  // namespace kiln::cuda
