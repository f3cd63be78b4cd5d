// What a Kernel runs, once the arguments of a call have been checked: some code with its variants,
// or the parts of a large program, each of which is a routine again.
#pragma once

#include <kiln/buffer.h>

#include <memory>
#include <span>

#include "runtime/launcher.h"
#include "runtime/signature.h"

namespace kiln::jit {

struct Compiled;
struct Provenance;

/// Safe from any thread.
class Routine {
 public:
  virtual ~Routine() = default;

  [[nodiscard]] virtual const runtime::Signature& signature() const = 0;

  /// The same with its constant inputs packed, so that it no longer reads those arguments. They fit
  /// the signature, and need not outlive this call.
  [[nodiscard]] virtual std::shared_ptr<const Routine> bind(
      std::span<const Buffer> constants) const = 0;

  /// Whether launcher() would have to load or compile code.
  [[nodiscard]] virtual bool lacks_code(const runtime::CallLayout& layout) const = 0;
  /// The routine must outlive it.
  [[nodiscard]] virtual std::unique_ptr<runtime::Launcher> launcher(
      runtime::CallLayout layout) const = 0;
};

std::shared_ptr<const Routine> routine_of(Compiled compiled);

Kernel kernel_of(std::shared_ptr<const Routine> routine, Provenance provenance);

}  // namespace kiln::jit
