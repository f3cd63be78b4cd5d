#include "runtime/cpu/workspaces.h"

#include <optional>

#include "runtime/call.h"
#include "runtime/pool.h"

namespace kiln::cpu {
namespace {

/// It only grows.
class Workspace {
 public:
  /// `bytes` is not 0.
  std::byte* at_least(std::size_t bytes) {
    if (bytes > bytes_) grow(bytes);
    return start_;
  }

 private:
  void grow(std::size_t bytes) {
    // Sizes often creep up from call to call, as a sequence's length does. Spare pages that are
    // never touched cost nothing.
    if (memory_) bytes += bytes / 4;
    bytes_ = 0;
    memory_.reset();
    start_ = static_cast<std::byte*>(memory_.emplace(u8, Dims(bytes)).data());
    bytes_ = bytes;
  }

  std::byte* start_ = nullptr;
  std::size_t bytes_ = 0;
  std::optional<Array> memory_;
};

class HostWorkspacePool final : public runtime::WorkspacePool {
 public:
  void run(runtime::Call& call, const runtime::CallArguments& arguments,
           const CallOptions& options) override {
    const runtime::Pool<Workspace>::Lease workspace(workspaces_);
    call.run(arguments, options, workspace->at_least(call.workspace_bytes()));
  }

 private:
  runtime::Pool<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<runtime::WorkspacePool> make_workspace_pool() {
  return std::make_unique<HostWorkspacePool>();
}

}  // namespace kiln::cpu
