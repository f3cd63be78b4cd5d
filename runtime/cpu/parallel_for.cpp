#include "runtime/cpu/parallel_for.h"

#include "runtime/freestanding/thread_pool.h"
#include "support/log.h"

namespace kiln::runtime {

void parallel_for_on_pool(cpu::Context* context, cpu::Task task, std::int64_t count) {
  if (!kiln_run_on_pool(context, reinterpret_cast<KilnTask>(task), count, context->threads))
    warn("the system refused another thread, so kernels run on fewer than were asked for");
}

void parallel_for_on_executor(cpu::Context* context, cpu::Task task, std::int64_t count) {
  const KilnExecutor executor = [](void* data, int jobs, void (*job)(void*, int), void* loop) {
    auto& state = *static_cast<ExecutorState*>(data);
    if (state.failure) return;
    try {
      (*state.executor)(jobs, [job, loop](int number) { job(loop, number); });
    } catch (...) {
      state.failure = std::current_exception();
    }
  };
  kiln_run_on_executor(context, reinterpret_cast<KilnTask>(task), count, context->threads, executor,
                       context->runtime);
}

}  // namespace kiln::runtime
