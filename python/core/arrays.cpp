// Kiln's own arrays, copies between devices, and arrays in files.
#include <kiln/io.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "python/core/argument_views.h"
#include "python/core/device_array.h"
#include "python/core/options.h"
#include "runtime/device_names.h"
#include "runtime/sharing.h"

namespace kiln::python {
namespace {

using ShapeTuple = Hinted<"tuple[int, ...]">;

nb::dlpack::dtype dlpack_type(DType type) {
  std::uint8_t code = kDLInt;
  if (type == f64 || type == f32 || type == f16) code = kDLFloat;
  if (type == bf16) code = kDLBfloat;
  if (type == u64 || type == u32 || type == u16 || type == u8) code = kDLUInt;
  if (type == boolean) code = dlpack::kBoolCode;
  return {code, static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

/// An object that gives `view`, as `type`, through DLPack and the buffer protocol.
nb::object exported_view(const Buffer& view, DType type, nb::handle owner) {
  const std::vector<std::size_t> shape(view.shape().begin(), view.shape().end());
  return nb::ndarray<nb::array_api>(view.data(), shape.size(), shape.data(), owner, nullptr,
                                    dlpack_type(type), dlpack_device(view.device()),
                                    view.device().ordinal())
      .cast(nb::rv_policy::reference);
}

Device to_device_of_dlpack(std::pair<int, int> device) {
  if (device == std::pair<int, int>(kDLCPU, 0)) return Device::cpu();
  if (device.first == kDLCUDA && device.second >= 0) return Device::cuda(device.second);
  throw nb::buffer_error("dl_device is neither the CPU nor a CUDA device");
}

using Pair = std::optional<std::pair<int, int>>;

nb::object to_dlpack(nb::pointer_and_handle<QueuedArray> self, nb::handle stream,
                     const Pair& max_version, const Pair& dl_device, std::optional<bool> copy) {
  DeviceArray& array = self.p->array;
  const Device device = dl_device ? to_device_of_dlpack(*dl_device) : array.device();
  const auto capsule_of = [&](DeviceArray& memory, nb::handle owner) {
    return exported_view(memory, memory.type(), owner)
        .attr("__dlpack__")("max_version"_a = max_version);
  };
  if (device == array.device() && copy != true) {
    // A consumer that passes -1 does the ordering itself.
    const bool orders_itself = stream.equal(nb::int_(-1));
    if (!orders_itself) self.p->order_before(to_stream(stream));
    if (runtime::has_streams(device) && (orders_itself || to_stream(stream) != self.p->last()))
      runtime::share_among_streams(array);
    return capsule_of(array, self.h);
  }
  if (copy == false) throw nb::buffer_error("an array reaches another device only as a copy");

  // The copy is complete on return, so the consumer's stream has nothing to follow.
  self.p->order_before(nullptr);
  const nb::object owner =
      nb::cast(QueuedArray(without_gil([&] { return DeviceArray::copy_of(array, device); })));
  nb::object capsule = capsule_of(nb::cast<QueuedArray&>(owner).array, owner);
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::kVersionedName) != 0) {
    static_cast<dlpack::VersionedTensor*>(
        PyCapsule_GetPointer(capsule.ptr(), dlpack::kVersionedName))
        ->flags |= dlpack::VersionedTensor::kCopied;
  }
  return capsule;
}

nb::object to_numpy(Array array) {
  auto* kept = new Array(std::move(array));
  const nb::capsule owner(kept, [](void* memory) noexcept { delete static_cast<Array*>(memory); });
  const nb::object bits = exported_view(*kept, kept->type() == bf16 ? u16 : kept->type(), owner);
  return call_python(default_library(Device::cpu()).adapter.attr("from_bits"),
                     {bits, nb::cast(kept->type())});
}

void copy_between(nb::handle from, nb::handle to, nb::handle stream) {
  const std::array arrays = {from.ptr(), to.ptr()};
  // The arrays' devices are not known yet. On the default stream, DLPack orders their work first.
  ArgumentViews views(Device::cpu(), stream, arrays);
  views.add(from, "the source", "");
  views.add(to, "the destination", "");
  writing(std::span(arrays).last(1), [&] {
    const Unlocked unlocked;
    copy(views.buffers()[0], views.buffers()[1], views.stream());
  });
}

/// Calls `use` with a view of `array`, without the GIL.
template <typename Use>
auto with_view(nb::handle array, const Use& use) {
  ArgumentViews views(Device::cpu(), nb::none(), {});
  views.add(array, "the array", "");
  return without_gil([&] { return use(views.buffers()[0]); });
}

void bind_device_array(nb::module_& module) {
  nb::class_<QueuedArray>(module, "DeviceArray",
                          "Dense memory on a device, which starts as zeros. Other libraries take "
                          "it through DLPack.")
      .def(
          "__init__",
          [](QueuedArray* self, const DeviceLike& device, DType type,
             const std::vector<std::int64_t>& shape, const StreamLike& stream) {
            const Device where = to_device(device);
            const bool queued = runtime::has_streams(where) && !stream.is_none();
            const Stream on = to_stream(stream);
            new (self) QueuedArray(without_gil([&] {
              return queued ? DeviceArray(where, type, shape, on) : DeviceArray(where, type, shape);
            }));
            if (queued) self->last_stream = stream;
          },
          "device"_a, "type"_a, "shape"_a, nb::kw_only(), "stream"_a = nb::none(),
          "With `stream`, a GPU's memory is allocated and zeroed in its order, without waiting.")
      .def_static(
          "copy_of",
          [](const ArrayLike& source, const DeviceLike& device) {
            const Device where = to_device(device);
            return QueuedArray(with_view(
                source, [&](const Buffer& view) { return DeviceArray::copy_of(view, where); }));
          },
          "source"_a, "device"_a, "A dense copy of an array, which may be on any device.")
      .def_prop_ro(
          "device", [](const QueuedArray& self) { return self.array.device(); },
          "Where its memory is.")
      .def_prop_ro(
          "type", [](const QueuedArray& self) { return self.array.type(); },
          "The type of its elements.")
      .def_prop_ro(
          "shape", [](const QueuedArray& self) { return ShapeTuple(to_tuple(self.array.shape())); },
          "The extent of each dimension.")
      .def_prop_ro(
          "rank", [](const QueuedArray& self) { return self.array.rank(); },
          "The number of its dimensions.")
      .def_prop_ro(
          "element_count", [](const QueuedArray& self) { return self.array.element_count(); },
          "The number of its elements.")
      .def("__dlpack__", &to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig(
               "def __dlpack__(self, *, stream: typing.Any = None, "
               "max_version: tuple[int, int] | None = None, "
               "dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> typing.Any"))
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
      .def_ro("name", &StoredArray::name, "Its name in the archive. Empty in a .npy file.")
      .def_ro("type", &StoredArray::type,
              "The type that `load_array` gives, or None if it would refuse the array.")
      .def_prop_ro(
          "shape", [](const StoredArray& self) { return ShapeTuple(to_tuple(self.shape)); },
          "The extent of each dimension.")
      .def("__repr__", [](const StoredArray& self) {
        return "<kiln.StoredArray '" + self.name + "' " +
               (self.type ? std::string(to_string(*self.type)) + to_string(self.shape) : "?") + ">";
      });
}

}  // namespace

Stream QueuedArray::last() const { return last_stream ? to_stream(last_stream) : nullptr; }

void QueuedArray::order_before(Stream next) const {
  if (const Stream before = last(); before != next)
    without_gil([&] { synchronize(array.device(), before); });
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
