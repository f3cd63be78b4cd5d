#include "python/core/torch_tensors.h"

#include <cstdint>

namespace kiln::python {
namespace {

/// An attribute of `object`, from what its class holds for it.
nb::object value_of(nb::handle descriptor, nb::handle object) {
  const descrgetfunc get = Py_TYPE(descriptor.ptr())->tp_descr_get;
  if (get == nullptr) return nb::borrow(descriptor);
  nb::object value = nb::steal(get(descriptor.ptr(), object.ptr(), object.type().ptr()));
  if (!value) nb::raise_python_error();
  return value;
}

/// Calls a method that takes no arguments. One that is written in C is called directly.
nb::object call_method(nb::handle method, nb::handle self) {
  if (Py_IS_TYPE(method.ptr(), &PyMethodDescr_Type)) {
    const auto& descriptor = *reinterpret_cast<PyMethodDescrObject*>(method.ptr());
    if (descriptor.d_method->ml_flags == METH_NOARGS &&
        PyObject_TypeCheck(self.ptr(), descriptor.d_common.d_type)) {
      nb::object result = nb::steal(descriptor.d_method->ml_meth(self.ptr(), nullptr));
      if (!result) nb::raise_python_error();
      return result;
    }
  }
  return call_python(method, {self});
}

/// PyTorch raises a RuntimeError when it is asked for memory that a tensor does not have.
nb::object ask_about_memory(nb::handle method, nb::handle self) {
  try {
    return call_method(method, self);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
  }
  refuse_argument(
      "it has no dense storage of its own, as is so of a sparse tensor, and of any under vmap, "
      "grad, jvp or another of torch.func's transforms");
}

}  // namespace

TorchTensors::TorchTensors(nb::handle type, nb::handle adapter)
    : adapter_(nb::borrow(adapter)),
      requires_grad_(type.attr("requires_grad")),
      is_neg_(type.attr("is_neg")),
      storage_(type.attr("untyped_storage")),
      storage_address_(adapter.attr("storage_class").attr("data_ptr")),
      storage_bytes_(adapter.attr("storage_class").attr("nbytes")),
      forward_mode_(adapter.attr("forward_mode").attr("__dict__")),
      increment_versions_(adapter.attr("increment_versions")) {
  for (std::size_t place = 0; nb::object & mode_check : mode_checks_) {
    mode_check = adapter.attr("mode_checks")[place++];
  }
}

bool TorchTensors::is_intercepted() const {
  static PyObject* const kLevel = PyUnicode_InternFromString("_current_level");
  PyObject* const level = PyDict_GetItemWithError(forward_mode_.ptr(), kLevel);
  if (level == nullptr || PyLong_AsLong(level) >= 0) return true;
  return std::ranges::any_of(mode_checks_, [](const nb::object& mode_check) {
    return PyObject_IsTrue(call_python(mode_check, {}).ptr()) != 0;
  });
}

void TorchTensors::check(nb::handle tensor, bool intercepted) const {
  if (intercepted) {
    const nb::object why_refused = call_python(adapter_.attr("why_refused"), {tensor});
    if (!why_refused.is_none()) refuse_argument(nb::str(why_refused).c_str());
  }
  if (value_of(requires_grad_, tensor).is(Py_True) &&
      call_python(adapter_.attr("recording"), {}).is(Py_True)) {
    refuse_argument(
        "it requires a gradient, which a kernel does not record: use kiln.torch.Function, "
        "torch.no_grad() or detach()");
  }
  if (call_method(is_neg_, tensor).is(Py_True)) {
    refuse_argument("its negation is not yet in its memory: pass its resolve_neg()");
  }
}

nb::object TorchTensors::storage_of(nb::handle tensor) const {
  return ask_about_memory(storage_, tensor);
}

void TorchTensors::check_extent(const Buffer& view, nb::handle storage) const {
  if (view.element_count() == 0) return;
  // PyTorch has no negative strides.
  std::uint64_t span = 1;
  for (int axis = 0; axis < view.rank(); ++axis) {
    span += static_cast<std::uint64_t>(view.shape()[axis] - 1) * view.strides()[axis];
  }
  const auto base = PyLong_AsSize_t(ask_about_memory(storage_address_, storage).ptr());
  const auto bytes = PyLong_AsSize_t(ask_about_memory(storage_bytes_, storage).ptr());
  const auto first = reinterpret_cast<std::uintptr_t>(view.data());
  if (base == 0) refuse_argument("its storage holds no memory");
  const std::uint64_t needed = first - base + (span * size_of(view.type()));
  if (first < base || needed > bytes) {
    refuse_argument("its elements reach outside its storage, which has " + std::to_string(bytes) +
                    " bytes");
  }
}

void TorchTensors::note_write(nb::handle tensor) const {
  call_python(increment_versions_, {nb::make_tuple(tensor)});
}

}  // namespace kiln::python
