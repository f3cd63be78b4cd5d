#include "runtime/cpu/executable.h"

#include <exception>

#include "codegen/llvm/loader.h"
#include "runtime/cpu/parallel_for.h"
#include "runtime/freestanding/call_checks.h"
#include "support/float_mode.h"

namespace kiln::cpu {
namespace {

static_assert(kMaxWorkspaceBytes == KILN_MAX_WORKSPACE_BYTES);

class HostLauncher final : public runtime::CodeLauncher {
 public:
  HostLauncher(const runtime::Executable& executable, const EntryPoints& entries,
               runtime::LaunchConfig config)
      : CodeLauncher(executable, std::move(config)), entries_(entries) {}

  void run(const runtime::Addresses& addresses, const CallOptions& options) override {
    const DefaultFloatMode mode;
    runtime::ExecutorState executor{.executor = &options.executor};
    Context context{.arguments = addresses.arguments,
                    .strides = config_.strides.data(),
                    .sizes = config_.sizes.data(),
                    .workspace = addresses.workspace,
                    .constants = constants_in(addresses).data(),
                    .threads = config_.threads,
                    .parallel_for = options.executor ? runtime::parallel_for_on_executor
                                                     : runtime::parallel_for_on_pool,
                    .runtime = &executor};
    if (packs_) entries_.prepare(&context);
    if (computes_ && context.fault == 0) entries_.run(&context);

    if (executor.failure) std::rethrow_exception(executor.failure);
    if (context.fault != 0) runtime::report_fault(*config_.program, context.fault, config_.sizes);
  }

 private:
  EntryPoints entries_;
};

class HostChain final : public runtime::Chain {
 public:
  explicit HostChain(std::span<runtime::Launcher* const> launchers)
      : launchers_(launchers.begin(), launchers.end()) {}

  void run(std::span<const runtime::Addresses> addresses, const CallOptions& options) override {
    for (std::size_t n = 0; n < launchers_.size(); ++n) launchers_[n]->run(addresses[n], options);
  }

 private:
  std::vector<runtime::Launcher*> launchers_;
};

class HostExecutable : public runtime::Executable {
 public:
  HostExecutable(const planner::Problem& problem, const EntryPoints& entries,
                 std::shared_ptr<const void> owner)
      : Executable(Device::cpu(), problem, 1, kAlignment),
        entries_(entries),
        owner_(std::move(owner)) {}

  std::int64_t count_workspace(std::span<const std::int64_t> sizes, int threads) const override {
    return ask(entries_.workspace_bytes, sizes, threads);
  }

  std::int64_t count_binding(std::span<const std::int64_t> sizes, int threads) const override {
    return ask(entries_.binding_bytes, sizes, threads);
  }

  std::vector<std::int64_t> count_constants(std::span<const std::int64_t> sizes) const override {
    const Context context{.sizes = sizes.data()};
    std::vector<std::int64_t> each;
    while (const std::int64_t bytes = entries_.constant_bytes(&context, std::ssize(each)))
      each.push_back(bytes);
    return each;
  }

  std::unique_ptr<runtime::Launcher> launcher(runtime::LaunchConfig config) const override {
    return std::make_unique<HostLauncher>(*this, entries_, std::move(config));
  }

 private:
  static std::int64_t ask(ByteCount count, std::span<const std::int64_t> sizes, int threads) {
    const Context context{.sizes = sizes.data(), .threads = threads};
    return count(&context);
  }

  EntryPoints entries_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<const runtime::Executable> make_executable(const planner::Problem& problem,
                                                           const EntryPoints& entries,
                                                           std::shared_ptr<const void> owner) {
  return std::make_shared<const HostExecutable>(problem, entries, std::move(owner));
}

std::shared_ptr<const runtime::Executable> load_executable(const planner::Problem& problem,
                                                           std::string_view object) {
  const auto loaded = std::make_shared<const LoadedObject>(object);
  const EntryPoints entries{
      .workspace_bytes = reinterpret_cast<ByteCount>(loaded->symbol(kWorkspaceBytesSymbol)),
      .binding_bytes = reinterpret_cast<ByteCount>(loaded->symbol(kBindingBytesSymbol)),
      .constant_bytes = reinterpret_cast<ConstantBytes>(loaded->symbol(kConstantBytesSymbol)),
      .prepare = reinterpret_cast<Entry>(loaded->symbol(kPrepareSymbol)),
      .run = reinterpret_cast<Entry>(loaded->symbol(kRunSymbol)),
  };
  return make_executable(problem, entries, loaded);
}

std::unique_ptr<runtime::Chain> make_chain(std::span<runtime::Launcher* const> launchers) {
  return std::make_unique<HostChain>(launchers);
}

}  // namespace kiln::cpu
