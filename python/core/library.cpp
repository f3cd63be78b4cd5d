#include "python/core/library.h"

#include <unordered_map>

#include "python/core/device_array.h"
#include "python/core/devices.h"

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

  const nb::object adapter =
      call_python(nb::module_::import_("kiln._libraries").attr("library_of"), {type});
  Library library{.adapter = adapter,
                  .exchange = exchange_of(type),
                  .immutable = nb::cast<bool>(adapter.attr("immutable")),
                  .has_streams = nb::hasattr(adapter, "current_stream"),
                  .refusal = nb::str(adapter.attr("refusal")).c_str()};
  if (nb::hasattr(adapter, "increment_versions")) library.torch.emplace(type, adapter);
  // The reference keeps another class from taking this one's address.
  return known.emplace(type.inc_ref().ptr(), std::move(library)).first->second;
}

}  // namespace

std::optional<Stream> Library::current_stream(Device device) const {
  if (exchange != nullptr && exchange->current_stream != nullptr) {
    void* stream = nullptr;
    const auto kind = static_cast<DLDeviceType>(dlpack_device(device));
    if (exchange->current_stream(kind, device.ordinal(), &stream) != 0) nb::raise_python_error();
    return static_cast<Stream>(stream);
  }
  if (!has_streams || device.kind() != Device::Kind::cuda) return std::nullopt;
  const nb::object stream =
      call_python(adapter.attr("current_stream"), {nb::int_(device.ordinal())});
  return stream.is_none() ? std::nullopt : std::optional(to_stream(stream));
}

nb::object Library::allocate(Device device, DType type, const Dims& shape, Stream stream) const {
  static const nb::handle kAllocate = PyUnicode_InternFromString("allocate");
  return call_python(adapter.attr(kAllocate), {nb::str(to_string(device).c_str()), nb::cast(type),
                                               to_tuple(shape), to_int(stream)});
}

nb::object Library::adopt(nb::handle result) const {
  static const nb::handle kAdopt = PyUnicode_InternFromString("adopt");
  return call_python(adapter.attr(kAdopt), {result});
}

const Library& library_of(nb::handle array) { return library_of_class(array.type()); }

const Library& default_library(Device device) {
  if (device != Device::cpu()) return library_of_class(nb::type<QueuedArray>());
  // Not a static's initialiser, whose lock would be held while the import lets other threads run.
  static const Library* numpy = nullptr;
  if (numpy == nullptr) numpy = &library_of_class(nb::module_::import_("numpy").attr("ndarray"));
  return *numpy;
}

nb::tuple to_tuple(const Dims& dims) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(dims.size())));
  if (!tuple) nb::raise_python_error();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(dims[axis]).release().ptr());
  }
  return tuple;
}

}  // namespace kiln::python
