#include "runtime/cpu/host_code.h"

#include <exception>

#include "runtime/cpu/loader.h"
#include "runtime/cpu/thread_pool.h"
#include "support/float_mode.h"

namespace kiln::runtime {
namespace {

class HostLauncher : public Launcher {
 public:
  HostLauncher(const ir::Program& program, const EntryPoints& entries, Work work)
      : program_(&program), entries_(entries), work_(std::move(work)) {}

  void run(const Addresses& addresses, const CallOptions& options) override {
    const DefaultFloatMode mode;
    ExecutorState executor{.executor = &options.executor};
    cpu::Context context{
        .arguments = addresses.arguments,
        .strides = work_.strides.data(),
        .sizes = work_.sizes.data(),
        .workspace = addresses.workspace,
        .constants = addresses.constants,
        .threads = work_.threads,
        .parallel_for = options.executor ? parallel_for_on_executor : parallel_for_on_pool,
        .runtime = &executor};
    if (work_.packs) entries_.prepare(&context);
    if (work_.computes && context.fault == 0) entries_.run(&context);

    if (executor.failure) std::rethrow_exception(executor.failure);
    if (context.fault != 0) report_fault(*program_, context.fault, work_.sizes);
  }

 private:
  const ir::Program* program_;
  EntryPoints entries_;
  Work work_;
};

class HostCode : public Code {
 public:
  HostCode(std::shared_ptr<const ir::Program> program, const EntryPoints& entries,
           std::shared_ptr<const void> owner)
      : Code(Device::cpu(), 1, cpu::kAlignment),
        program_(std::move(program)),
        entries_(entries),
        owner_(std::move(owner)) {}

  std::int64_t workspace_bytes(std::span<const std::int64_t> sizes, int threads) const override {
    return ask(entries_.workspace_bytes, sizes, threads);
  }

  std::int64_t constant_bytes(std::span<const std::int64_t> sizes, int threads) const override {
    return ask(entries_.constant_bytes, sizes, threads);
  }

  std::unique_ptr<Launcher> launcher(Work work) const override {
    return std::make_unique<HostLauncher>(*program_, entries_, std::move(work));
  }

 private:
  static std::int64_t ask(cpu::ByteCount count, std::span<const std::int64_t> sizes, int threads) {
    const cpu::Context context{.sizes = sizes.data(), .threads = threads};
    return count(&context);
  }

  std::shared_ptr<const ir::Program> program_;
  EntryPoints entries_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<const Code> host_code(std::shared_ptr<const ir::Program> program,
                                      const EntryPoints& entries,
                                      std::shared_ptr<const void> owner) {
  return std::make_shared<const HostCode>(std::move(program), entries, std::move(owner));
}

std::shared_ptr<const Code> load_host_code(std::shared_ptr<const ir::Program> program,
                                           std::string_view object) {
  const auto loaded = std::make_shared<const cpu::LoadedObject>(object);
  const EntryPoints entries{
      .workspace_bytes =
          reinterpret_cast<cpu::ByteCount>(loaded->symbol(cpu::kWorkspaceBytesSymbol)),
      .constant_bytes = reinterpret_cast<cpu::ByteCount>(loaded->symbol(cpu::kConstantBytesSymbol)),
      .prepare = reinterpret_cast<cpu::Entry>(loaded->symbol(cpu::kPrepareSymbol)),
      .run = reinterpret_cast<cpu::Entry>(loaded->symbol(cpu::kRunSymbol)),
  };
  return host_code(std::move(program), entries, loaded);
}

}  // namespace kiln::runtime
