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
                  .tracks = nb::cast<bool>(adapter.attr("tracks"))};
  // The reference keeps another class from taking this one's address.
  return known.emplace(type.inc_ref().ptr(), std::move(library)).first->second;
}

}  // namespace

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
