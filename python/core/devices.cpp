// Element types, devices and streams.
#include "python/core/devices.h"

#include <kiln/dtype.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <cstdint>
#include <string_view>

#include "python/core/dlpack.h"
#include "runtime/device_names.h"

namespace kiln::python {

Device to_device(nb::handle device) {
  if (nb::isinstance<Device>(device)) return nb::cast<Device>(device);
  const std::string text = nb::str(device).c_str();
  if (const std::optional<Device> named = runtime::parse_device(text)) return *named;
  refuse_argument("the device is '" + text + "', but must be " + runtime::device_choices());
}

int dlpack_device(Device device) {
  switch (device.kind()) {
    case Device::Kind::cpu: return kDLCPU;
    case Device::Kind::cuda: return kDLCUDA;
  }
  refuse_argument("DLPack does not know the device " + to_string(device));
}

Stream to_stream(nb::handle stream) {
  if (stream.is_none()) return nullptr;
  nb::object address = nb::borrow(stream);
  if (nb::hasattr(stream, "__cuda_stream__")) {
    address = call_python(stream.attr("__cuda_stream__"), {})[1];
  } else if (nb::hasattr(stream, "cuda_stream")) {
    address = stream.attr("cuda_stream");
  }
  std::uintptr_t value = 0;
  if (!nb::try_cast(address, value, false)) {
    refuse_argument("the stream is a " + class_name(stream) +
                    ", but must be an address or have __cuda_stream__()");
  }
  // CUDA and DLPack both write the legacy default stream as 1 too.
  return value == 1 ? nullptr : reinterpret_cast<Stream>(value);
}

void bind_devices(nb::module_& module) {
  nb::enum_<DType>(module, "DType", "The type of a tensor's elements.")
      .value("f64", f64)
      .value("f32", f32)
      .value("f16", f16)
      .value("bf16", bf16)
      .value("i64", i64)
      .value("i32", i32)
      .value("i16", i16)
      .value("u16", u16)
      .value("i8", i8)
      .value("u8", u8)
      .value("boolean", boolean)
      .value("u32", u32)
      .value("u64", u64)
      .export_values();
  module.def("size_of", &size_of, "type"_a, "The bytes that one element takes in memory.");

  nb::class_<Device>(module, "Device",
                     "A processor and its memory. Its name, such as 'cuda:0', serves as well.")
      .def_static("cpu", &Device::cpu, "The host's processor.")
      .def_static(
          "cuda", &Device::cuda, "ordinal"_a = 0,
          "An NVIDIA GPU, by its number. If it is missing, whatever uses it raises an error.")
      .def_prop_ro(
          "kind", [](Device self) { return std::string(runtime::name_of(self.kind())); },
          "The kind of processor: 'cpu' or 'cuda'.")
      .def_prop_ro("ordinal", &Device::ordinal, "The GPU's number, or 0 for the CPU.")
      .def(
          "__eq__",
          [](Device self, nb::handle other) {
            return nb::isinstance<Device>(other) && self == nb::cast<Device>(other);
          },
          "other"_a.none())
      .def("__hash__", [](Device self) { return std::hash<std::string>()(to_string(self)); })
      .def("__str__", [](Device self) { return to_string(self); })
      .def("__repr__", [](Device self) { return "<kiln.Device " + to_string(self) + ">"; })
      .def("__getstate__", [](Device self) { return to_string(self); })
      .def("__setstate__",
           [](Device* self, const nb::str& name) { new (self) Device(to_device(name)); });

  module.def(
      "synchronize",
      [](const DeviceLike& device, const StreamLike& stream) {
        without_gil(
            [where = to_device(device), on = to_stream(stream)] { synchronize(where, on); });
      },
      "device"_a, "stream"_a = nb::none(),
      "Waits for the work on a stream, and raises the errors that it ran into.");
}

}  // namespace kiln::python
