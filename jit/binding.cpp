#include "jit/binding.h"

#include <kiln/error.h>

#include "jit/arguments.h"
#include "jit/thread_pool.h"

namespace kiln::jit {

Binding::Binding(const Executable& executable, std::span<const Buffer> constants)
    : executable_(&executable), sizes_(compiled_sizes(executable)) {
  const ir::Program& program = executable.program();
  observe(sizes_, program, input_arguments(program, Inputs::constant), constants, "constant input");
  const KnownSizes known = SizeSolver(sizes_).known();

  KnownSizes completed = known;
  for (std::size_t size = 0; size < known.size(); ++size) {
    completed[size] = known[size].value_or(executable.problem.typical[size]);
  }
  std::vector<std::int64_t> sizes;
  try {
    SizeSolver trial = sizes_;
    trial.give(completed, "as a typical size");
    sizes = trial.finish();
  } catch (const Error&) {
    if (all_known(known)) throw;
    for (const Buffer& constant : constants) {
      waiting_.push_back(Array::copy_of(constant, constant.type()));
    }
    return;
  }
  packed_ = pack(constants, sizes);
}

std::byte* Binding::packed(std::span<const std::int64_t> sizes) const {
  const std::scoped_lock lock(mutex_);
  if (!packed_) {
    packed_ = pack(std::vector<Buffer>(waiting_.begin(), waiting_.end()), sizes);
    waiting_.clear();
  }
  return static_cast<std::byte*>(packed_->data());
}

Array Binding::pack(std::span<const Buffer> constants, std::span<const std::int64_t> sizes) const {
  const ir::Program& program = executable_->program();
  std::vector<Array> copies;
  std::vector<void*> pointers(argument_count(program));
  StrideTable strides(program);
  for (std::size_t i = 0; const int argument : input_arguments(program, Inputs::constant)) {
    const Buffer& constant = constants[i++];
    const bool copied = !is_usable(executable_->problem, argument, constant);
    if (copied) copies.push_back(Array::copy_of(constant, constant.type()));
    pointers[argument] = copied ? copies.back().data() : constant.data();
    strides.set(argument, constant, copied);
  }

  const int threads = executable_->problem.machine.threads;
  const EntryPoints& entries = executable_->entries;
  Array packed(u8, Dims(count_bytes(*executable_, entries.constant_bytes, sizes, threads)));
  Context context{.arguments = pointers.data(),
                  .strides = strides.data(),
                  .sizes = sizes.data(),
                  .constants = static_cast<std::byte*>(packed.data()),
                  .threads = threads,
                  .parallel_for = parallel_for_on_pool};
  entries.prepare(&context);
  if (context.fault != 0) report_fault(program, context);
  return packed;
}

}  // namespace kiln::jit
