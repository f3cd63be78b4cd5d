#include "python/core/library.h"

#include <unordered_map>

#include "python/core/device_array.h"

namespace kiln::python {
namespace {

const dlpack::Exchange* exchange_of(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* exchange =
      static_cast<const dlpack::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (exchange != nullptr && exchange->version.major != dlpack::kMajorVersion) {
    exchange = exchange->older;
  }
  return exchange != nullptr && exchange->describe != nullptr ? exchange : nullptr;
}

const Library& library_of_class(nb::handle type) {
  // Never destroyed, since Python is gone by then. The GIL guards it.
  static auto& known = *new std::unordered_map<PyObject*, Library>;
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;

  const nb::object adapter = nb::module_::import_("kiln._libraries").attr("library_of")(type);
  Library library{.adapter = adapter,
                  .exchange = exchange_of(type),
                  .immutable = nb::cast<bool>(adapter.attr("immutable")),
                  .refusal = nb::str(adapter.attr("refusal")).c_str()};
  if (nb::hasattr(adapter, "increment_version")) {
    library.torch = {type.attr("requires_grad"), type.attr("is_neg"),
                     adapter.attr("increment_version")};
  }
  // The reference keeps another class from taking this one's address.
  return known.emplace(type.inc_ref().ptr(), std::move(library)).first->second;
}

/// An attribute of `object`, from what its class holds for it.
nb::object value_of(nb::handle descriptor, nb::handle object) {
  const descrgetfunc get = Py_TYPE(descriptor.ptr())->tp_descr_get;
  if (get == nullptr) return nb::borrow(descriptor);
  nb::object value = nb::steal(get(descriptor.ptr(), object.ptr(), object.type().ptr()));
  if (!value) nb::raise_python_error();
  return value;
}

}  // namespace

void Library::check(nb::handle array) const {
  if (!refusal.empty()) refuse_argument(refusal);
  if (!torch) return;
  if (value_of(torch->requires_grad, array).is(Py_True) &&
      adapter.attr("recording")().is(Py_True)) {
    refuse_argument(
        "it requires a gradient, which a kernel does not record: use kiln.torch.Function, "
        "torch.no_grad() or detach()");
  }
  if (torch->is_neg(array).is(Py_True)) {
    refuse_argument("its negation is not yet in its memory: pass its resolve_neg()");
  }
}

void Library::note_write(nb::handle array) const {
  if (torch) torch->increment_version(nb::make_tuple(array));
}

std::optional<Stream> Library::current_stream(Device device) const {
  if (exchange == nullptr || exchange->current_stream == nullptr) return std::nullopt;
  void* stream = nullptr;
  if (exchange->current_stream(kDLCUDA, device.ordinal(), &stream) != 0) nb::raise_python_error();
  return static_cast<Stream>(stream);
}

const Library& library_of(nb::handle array) { return library_of_class(array.type()); }

const Library& default_library(Device device) {
  if (device != Device::cpu()) return library_of_class(nb::type<QueuedArray>());
  static const Library& numpy = library_of_class(nb::module_::import_("numpy").attr("ndarray"));
  return numpy;
}

}  // namespace kiln::python
