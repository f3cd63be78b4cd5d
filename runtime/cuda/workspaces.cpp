#include "runtime/cuda/workspaces.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "runtime/call.h"
#include "runtime/cuda/allocator.h"
#include "runtime/cuda/gpu.h"
#include "support/fail.h"

namespace kiln::cuda {
namespace {

class GpuWorkspacePool final : public runtime::WorkspacePool {
 public:
  explicit GpuWorkspacePool(int gpu) : gpu_(gpu) {}

  void run(runtime::Call& call, const runtime::CallArguments& arguments,
           const CallOptions& options) override {
    const Scope scope(gpu_);
    Workspace& workspace = acquire(options.stream);
    try {
      call.run(arguments, options, prepare(workspace, call.workspace_bytes()));
    } catch (...) {
      release(workspace);
      throw;
    }
    release(workspace);
  }

 private:
  struct Workspace {
    /// Follows the last work that used it, which was on `stream`.
    Event done;
    Stream stream = nullptr;
    bool taken = false;
    std::shared_ptr<void> memory = {};
    std::size_t bytes = 0;
  };

  Workspace& acquire(Stream stream) {
    if (is_capturing(stream)) {
      fail(ErrorCode::argument,
           "a call that is captured in a graph needs a workspace of the caller's own, since Kiln "
           "would not know when the graph uses it");
    }
    const std::scoped_lock lock(mutex_);
    auto found = std::ranges::find_if(
        workspaces_, [&](const Workspace& each) { return !each.taken && each.stream == stream; });
    if (found == workspaces_.end()) {
      found = std::ranges::find_if(workspaces_, [](const Workspace& each) {
        return !each.taken && driver().query_event.unless(Status::not_ready, each.done.get());
      });
    }
    if (found == workspaces_.end())
      found = workspaces_.insert(found, {make_event(gpu_, kEventWithoutTiming)});
    found->stream = stream;
    found->taken = true;
    return *found;
  }

  std::byte* prepare(Workspace& workspace, std::size_t bytes) const {
    if (workspace.memory && workspace.bytes >= bytes) {
      // An equal handle need not be the same stream: it may be another thread's own, or a new
      // stream in the place of one that was destroyed with work still queued.
      driver().stream_waits_for_event(workspace.stream, workspace.done.get(), 0);
    } else {
      // Growing calls the driver, which is slow, and sizes often creep up from call to call.
      workspace.bytes = workspace.memory ? bytes + (bytes / 4) : bytes;
      workspace.memory.reset();
      workspace.memory = allocate(gpu_, workspace.bytes);
    }
    return static_cast<std::byte*>(workspace.memory.get());
  }

  void release(Workspace& workspace) {
    // If this fails, nothing tells when the workspace is free, so it stays taken.
    driver().record_event(workspace.done.get(), workspace.stream);
    const std::scoped_lock lock(mutex_);
    workspace.taken = false;
  }

  int gpu_;
  std::mutex mutex_;
  std::list<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<runtime::WorkspacePool> make_workspace_pool(int gpu) {
  return std::make_unique<GpuWorkspacePool>(gpu);
}

}  // namespace kiln::cuda
