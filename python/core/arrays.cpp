// Kiln's own arrays, copies between devices, and arrays in files.
#include <kiln/io.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "python/core/borrower.h"
#include "python/core/device_array.h"
#include "python/core/options.h"

namespace kiln::python {
namespace {

using ShapeTuple = Hinted<"tuple[int, ...]">;

nb::dlpack::dtype dlpack_type(DType type) {
  std::uint8_t code = kDLInt;
  if (type == f64 || type == f32 || type == f16) code = kDLFloat;
  if (type == bf16) code = kDLBfloat;
  if (type == u16 || type == u8) code = kDLUInt;
  if (type == boolean) code = dlpack::kBoolCode;
  return {code, static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

int dlpack_device(Device device) { return device == Device::cpu() ? kDLCPU : kDLCUDA; }

/// An object that gives `view`, as `type`, through DLPack and the buffer protocol.
nb::object lend(const Buffer& view, DType type, nb::handle owner) {
  const std::vector<std::size_t> shape(view.shape().begin(), view.shape().end());
  return nb::ndarray<nb::array_api>(view.data(), shape.size(), shape.data(), owner, nullptr,
                                    dlpack_type(type), dlpack_device(view.device()),
                                    view.device().ordinal())
      .cast(nb::rv_policy::reference);
}

nb::object to_dlpack(nb::pointer_and_handle<QueuedArray> self, const nb::kwargs& options) {
  DeviceArray& array = self.p->array;
  const nb::object stream = options.get("stream", nb::none());
  // A consumer that passes -1 does the ordering itself.
  if (!stream.equal(nb::int_(-1))) self.p->order_before(to_stream(stream));
  if (options.contains("stream")) nb::del(options["stream"]);
  return lend(array, array.type(), self.h).attr("__dlpack__")(**options);
}

nb::object to_numpy(Array array) {
  auto* kept = new Array(std::move(array));
  const nb::capsule owner(kept, [](void* memory) noexcept { delete static_cast<Array*>(memory); });
  const nb::object bits = lend(*kept, kept->type() == bf16 ? u16 : kept->type(), owner);
  return default_library(Device::cpu()).adapter.attr("from_bits")(bits, kept->type());
}

void copy_between(nb::handle from, nb::handle to, nb::handle stream) {
  const std::array arrays = {from.ptr(), to.ptr()};
  // The arrays' devices are not known yet. On the default stream, DLPack orders their work first.
  Borrower borrower(Device::cpu(), stream, arrays);
  borrower.borrow(from, "the source", "");
  borrower.borrow(to, "the destination", "");
  without_gil([&] { copy(borrower.buffers()[0], borrower.buffers()[1], borrower.stream()); });
  library_of(to).note_write(to);
}

/// Calls `use` with a view of `array`, without the GIL.
template <typename Use>
auto with_view(nb::handle array, const Use& use) {
  Borrower borrower(Device::cpu(), nb::none(), {});
  borrower.borrow(array, "the array", "");
  return without_gil([&] { return use(borrower.buffers()[0]); });
}

void bind_device_array(nb::module_& module) {
  nb::class_<QueuedArray>(module, "DeviceArray",
                          "Dense memory on a device, which starts as zeros. Other libraries take "
                          "it through DLPack.")
      .def(
          "__init__",
          [](QueuedArray* self, const DeviceLike& device, DType type,
             const std::vector<std::int64_t>& shape) {
            const Device where = to_device(device);
            new (self) QueuedArray(without_gil([&] { return DeviceArray(where, type, shape); }));
          },
          "device"_a, "type"_a, "shape"_a)
      .def_static(
          "copy_of",
          [](const ArrayLike& source, const DeviceLike& device) {
            const Device where = to_device(device);
            return QueuedArray(with_view(
                source, [&](const Buffer& view) { return DeviceArray::copy_of(view, where); }));
          },
          "source"_a, "device"_a, "A dense copy of an array, which may be on any device.")
      .def_prop_ro("device", [](const QueuedArray& self) { return self.array.device(); })
      .def_prop_ro("type", [](const QueuedArray& self) { return self.array.type(); })
      .def_prop_ro("shape",
                   [](const QueuedArray& self) { return ShapeTuple(to_tuple(self.array.shape())); })
      .def_prop_ro("rank", [](const QueuedArray& self) { return self.array.rank(); })
      .def_prop_ro("element_count",
                   [](const QueuedArray& self) { return self.array.element_count(); })
      .def("__dlpack__", &to_dlpack,
           nb::sig("def __dlpack__(self, **options: typing.Any) -> typing.Any"))
      .def(
          "__dlpack_device__",
          [](const QueuedArray& self) {
            const Device device = self.array.device();
            return nb::make_tuple(dlpack_device(device), device.ordinal());
          },
          nb::sig("def __dlpack_device__(self) -> tuple[int, int]"))
      .def("__repr__", [](const QueuedArray& self) {
        return "<kiln.DeviceArray " + std::string(to_string(self.array.type())) +
               to_string(self.array.shape()) + " on " + to_string(self.array.device()) + ">";
      });
}

void bind_stored_array(nb::module_& module) {
  nb::class_<StoredArray>(module, "StoredArray", "What a file's header says of one array.")
      .def_ro("name", &StoredArray::name, "Empty in a .npy file.")
      .def_ro("type", &StoredArray::type, "None if `load_array` would refuse its type or rank.")
      .def_prop_ro("shape",
                   [](const StoredArray& self) { return ShapeTuple(to_tuple(self.shape)); })
      .def("__repr__", [](const StoredArray& self) {
        return "<kiln.StoredArray '" + self.name + "' " +
               (self.type ? std::string(to_string(*self.type)) + to_string(self.shape) : "?") + ">";
      });
}

}  // namespace

void QueuedArray::order_before(Stream next) const {
  const Stream last = last_stream ? to_stream(last_stream) : nullptr;
  if (last != next) without_gil([&] { synchronize(array.device(), last); });
}

void bind_arrays(nb::module_& module) {
  bind_device_array(module);
  bind_stored_array(module);
  module.def(
      "copy",
      [](const ArrayLike& from, const ArrayLike& to, const StreamLike& stream) {
        copy_between(from, to, stream);
      },
      "source"_a, "destination"_a, nb::kw_only(), "stream"_a = nb::none(),
      "Copies between arrays of one type and shape, on any devices, and waits until it is done.");
  module.def(
      "load_array",
      [](const PathLike& path, std::optional<DType> type, const std::string& name) {
        const std::string file = to_path(path);
        return Hinted<"numpy.typing.NDArray[typing.Any]">(
            to_numpy(without_gil([&] { return load_array(file, {.type = type, .name = name}); })));
      },
      "path"_a, nb::kw_only(), "type"_a = nb::none(), "name"_a = "",
      "Reads an array from a .npy, .npz or .safetensors file, converted to `type` if that is "
      "given. A file with only one array needs no `name`.");
  module.def(
      "list_arrays",
      [](const PathLike& path) {
        return without_gil([file = to_path(path)] { return list_arrays(file); });
      },
      "path"_a, "The arrays in a file, in the file's order. It reads only their headers.");
  module.def(
      "save_array",
      [](const PathLike& path, const ArrayLike& array) {
        with_view(array, [file = to_path(path)](const Buffer& view) { save_array(file, view); });
      },
      "path"_a, "array"_a, "Writes a whole .npy file, or leaves `path` as it was.");
}

}  // namespace kiln::python
