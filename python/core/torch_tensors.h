// What a call asks of PyTorch's tensors. Asked from Python, it would double a small call's cost.
#pragma once

#include <kiln/buffer.h>

#include <array>

#include "python/core/binding.h"

namespace kiln::python {

/// For the tensors of one class.
class TorchTensors {
 public:
  /// `adapter` is the class's kiln._libraries.PyTorch.
  TorchTensors(nb::handle type, nb::handle adapter);

  /// Whether a tracer, a mode or forward differentiation is at work.
  [[nodiscard]] bool is_intercepted() const;

  /// Throws if a kernel would lose or misread something of `tensor`.
  void check(nb::handle tensor, bool intercepted) const;

  /// The owner of the tensor's memory. A reference to the tensor does not keep that alive, since
  /// `set_` or an assignment to `data` gives it another.
  [[nodiscard]] nb::object storage_of(nb::handle tensor) const;

  /// Throws unless all of `view` lies in `storage`.
  void check_extent(const Buffer& view, nb::handle storage) const;

  /// Tells autograd, which then refuses a gradient that needs the old values.
  void note_write(nb::handle tensor) const;

 private:
  nb::object adapter_;
  // The descriptors of the tensor's class, and of its storage's.
  nb::object requires_grad_;
  nb::object is_neg_;
  nb::object storage_;
  nb::object storage_address_;
  nb::object storage_bytes_;
  /// Functions that are true under a tracer or a mode.
  std::array<nb::object, 3> mode_checks_;
  /// The variables of torch.autograd.forward_ad.
  nb::dict forward_mode_;
  nb::object increment_versions_;
};

}  // namespace kiln::python
