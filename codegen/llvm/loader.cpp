#include "codegen/llvm/loader.h"

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Orc.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "codegen/llvm/llvm_support.h"
#include "support/fail.h"

namespace kiln::cpu {
namespace {

template <typename Function>
std::pair<const char*, LLVMOrcExecutorAddress> named(const char* name, Function* function) {
  return {name, reinterpret_cast<LLVMOrcExecutorAddress>(function)};
}

/// All that generated code may call. The process is not searched, since what can be found there
/// depends on how Kiln was linked and loaded.
auto runtime_symbols() {
  using Double1 = double(double);
  using Double2 = double(double, double);
  using Double3 = double(double, double, double);
  return std::vector{
      named("memcpy", std::memcpy),  named("memmove", std::memmove),
      named("memset", std::memset),  named("syscall", ::syscall),
      named("fmodf", ::fmodf),       named<Double2>("fmod", std::fmod),
      named("fmaf", ::fmaf),         named<Double3>("fma", std::fma),
      named("lgamma_r", ::lgamma_r), named("lgammal_r", ::lgammal_r),
#define KILN_MATH(name, code, arity, ...) \
  named(#name "f", ::name##f), named<Double##arity>(#name, std::name),
#include "ir/ops.def"
  };
}

/// The process's one JIT. Every use of it holds `mutex`.
class Linker {
 public:
  static inline std::mutex mutex;

  /// It is never destroyed, so that a kernel in a static variable can outlive `main`.
  static Linker& get() {
    static Linker& linker = *new Linker;
    return linker;
  }

  /// An empty name space but for the runtime's symbols. The C API cannot destroy one, so they are
  /// reused.
  LLVMOrcJITDylibRef take_library() {
    if (idle_.empty()) return new_library();
    LLVMOrcJITDylibRef library = idle_.back();
    idle_.pop_back();
    return library;
  }

  void give_back(LLVMOrcJITDylibRef library) { idle_.push_back(library); }

  void add(LLVMOrcResourceTrackerRef tracker, std::string_view object) {
    LLVMMemoryBufferRef bytes =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
    check(LLVMOrcLLJITAddObjectFileWithRT(jit_, tracker, bytes), "cannot load a kernel's code");
  }

  /// Links the object on first use.
  void* find(LLVMOrcJITDylibRef library, const char* name) {
    struct Answer {
      LLVMErrorRef error = nullptr;
      LLVMOrcExecutorAddress address = 0;
    } answer;
    const auto receive = [](LLVMErrorRef error, LLVMOrcCSymbolMapPairs found, std::size_t count,
                            void* context) {
      *static_cast<Answer*>(context) = {error, count == 1 ? found->Sym.Address : 0};
    };
    LLVMOrcCJITDylibSearchOrderElement where{library,
                                             LLVMOrcJITDylibLookupFlagsMatchExportedSymbolsOnly};
    LLVMOrcCLookupSetElement what{LLVMOrcLLJITMangleAndIntern(jit_, name),
                                  LLVMOrcSymbolLookupFlagsRequiredSymbol};
    // The JIT has no threads of its own, so the answer comes before this returns.
    LLVMOrcExecutionSessionLookup(session_, LLVMOrcLookupKindStatic, &where, 1, &what, 1, receive,
                                  &answer);
    LLVMOrcReleaseSymbolStringPoolEntry(what.Name);
    check(answer.error, fmt::format("cannot find '{}' in a kernel's code", name));
    return reinterpret_cast<void*>(answer.address);
  }

 private:
  Linker() {
    start_llvm();
    check(LLVMOrcCreateLLJIT(&jit_, nullptr), "cannot start LLVM's JIT");
    session_ = LLVMOrcLLJITGetExecutionSession(jit_);
    const auto note_cause = [](void* linker, LLVMErrorRef error) {
      static_cast<Linker*>(linker)->cause_ = take_error(error);
    };
    LLVMOrcExecutionSessionSetErrorReporter(session_, note_cause, this);
  }

  LLVMOrcJITDylibRef new_library() {
    const std::string name = fmt::format("kernel{}", libraries_++);
    LLVMOrcJITDylibRef library = LLVMOrcExecutionSessionCreateBareJITDylib(session_, name.c_str());
    std::vector<LLVMOrcCSymbolMapPair> symbols;
    for (const auto& [symbol, address] : runtime_symbols()) {
      symbols.push_back({LLVMOrcLLJITMangleAndIntern(jit_, symbol),
                         {address, {LLVMJITSymbolGenericFlagsCallable, 0}}});
    }
    check(LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(symbols.data(), symbols.size())),
          "cannot define the runtime's symbols");
    return library;
  }

  void check(LLVMErrorRef error, std::string_view what) {
    const std::string cause = std::exchange(cause_, {});
    if (error == nullptr) return;
    const std::string message = take_error(error);
    fail(ErrorCode::device, "{}: {}", what, cause.empty() ? message : cause);
  }

  LLVMOrcLLJITRef jit_ = nullptr;
  LLVMOrcExecutionSessionRef session_ = nullptr;
  std::vector<LLVMOrcJITDylibRef> idle_;
  std::size_t libraries_ = 0;
  /// Why linking failed. The lookup that started it is told only that it did.
  std::string cause_;
};

// A child must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { Linker::mutex.lock(); }, [] { Linker::mutex.unlock(); }, [] { Linker::mutex.unlock(); });

}  // namespace

bool is_runtime_symbol(std::string_view name) {
  return std::ranges::any_of(runtime_symbols(),
                             [&](const auto& known) { return known.first == name; });
}

struct LoadedObject::State {
  explicit State(std::size_t object_bytes) {
    require_memory(4 * object_bytes);
    const std::lock_guard lock(Linker::mutex);
    library = Linker::get().take_library();
    tracker = LLVMOrcJITDylibCreateResourceTracker(library);
  }

  ~State() {
    const std::lock_guard lock(Linker::mutex);
    if (LLVMErrorRef error = LLVMOrcResourceTrackerRemove(tracker)) {
      LLVMConsumeError(error);
    } else {
      Linker::get().give_back(library);
    }
    LLVMOrcReleaseResourceTracker(tracker);
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  LLVMOrcJITDylibRef library = nullptr;
  LLVMOrcResourceTrackerRef tracker = nullptr;
};

LoadedObject::LoadedObject(std::string_view object)
    : state_(std::make_unique<State>(object.size())) {
  const std::lock_guard lock(Linker::mutex);
  Linker::get().add(state_->tracker, object);
}

LoadedObject::~LoadedObject() = default;

void* LoadedObject::symbol(const char* name) const {
  const std::lock_guard lock(Linker::mutex);
  return Linker::get().find(state_->library, name);
}

}  // namespace kiln::cpu
