// An array's memory is reached by the quickest route that it offers: DLPack's C functions
// (PyTorch), the buffer protocol (NumPy, JAX on the CPU), or a capsule from `__dlpack__`.
#include "python/core/argument_views.h"

#include <array>
#include <bit>
#include <cstdint>

#include "python/core/device_array.h"
#include "runtime/device_names.h"
#include "support/element.h"

namespace kiln::python {
namespace {

Buffer retyped(const Buffer& buffer, DType type, bool writable) {
  const BufferOptions options{.strides = buffer.strides(), .device = buffer.device()};
  if (writable) return {buffer.data(), type, buffer.shape(), options};
  return {static_cast<const void*>(buffer.data()), type, buffer.shape(), options};
}

/// `format` is in the notation of Python's `struct`.
DType type_of_format(std::string_view format, Py_ssize_t bytes) {
  constexpr char kNative = std::endian::native == std::endian::little ? '<' : '>';
  std::string_view code = format;
  if (code.size() == 2 && (code[0] == '@' || code[0] == '=' || code[0] == kNative)) {
    code.remove_prefix(1);
  }
  switch (code.size() == 1 ? code[0] : 0) {
    case 'd': return f64;
    case 'f': return f32;
    case 'e': return f16;
    case 'q':
    case 'l':
    case 'i': return bytes == 8 ? i64 : i32;
    case 'Q':
    case 'L':
    case 'I': return bytes == 8 ? u64 : u32;
    case 'h': return i16;
    case 'H': return u16;
    case 'b': return i8;
    case 'B': return u8;
    case '?': return boolean;
    default: break;
  }
  if (code.size() == 2 && (code[0] == '<' || code[0] == '>' || code[0] == '!')) {
    refuse_argument("its byte order is not this machine's");
  }
  refuse_argument("Kiln has no type for its elements, whose format is '" + std::string(format) +
                  "'");
}

Buffer view_of_export(const Py_buffer& view) {
  const DType type = type_of_format(view.format != nullptr ? view.format : "B", view.itemsize);
  const auto rank = static_cast<std::size_t>(view.ndim);
  const Dims shape(std::span<const std::int64_t>(view.shape, rank));
  BufferOptions options;
  if (view.strides != nullptr) {
    options.strides = shape;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (view.strides[axis] % view.itemsize != 0 && shape[axis] > 1) {
        refuse_argument("a stride of " + std::to_string(view.strides[axis]) +
                        " bytes is not a whole number of its elements");
      }
      options.strides[axis] = view.strides[axis] / view.itemsize;
    }
  }
  if (view.readonly != 0) return {static_cast<const void*>(view.buf), type, shape, options};
  return {view.buf, type, shape, options};
}

Buffer view_of_managed(const dlpack::VersionedTensor& managed) {
  using dlpack::VersionedTensor;
  if (managed.version.major != dlpack::kMajorVersion) {
    refuse_argument("it has version " + std::to_string(managed.version.major) + " of DLPack");
  }
  const Buffer buffer(managed.tensor);
  // What is written to a copy would be lost.
  const bool writable =
      (managed.flags & (VersionedTensor::kReadOnly | VersionedTensor::kCopied)) == 0;
  return retyped(buffer, buffer.type(), writable);
}

Buffer view_of_capsule(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"))
        ->dl_tensor;
  }
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::kVersionedName) == 0) {
    refuse_argument("its __dlpack__ gave a " + class_name(capsule) +
                    ", not a fresh DLPack capsule");
  }
  return view_of_managed(*static_cast<dlpack::VersionedTensor*>(
      PyCapsule_GetPointer(capsule.ptr(), dlpack::kVersionedName)));
}

void release_managed(void* pointer) noexcept {
  auto* managed = static_cast<dlpack::VersionedTensor*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

}  // namespace

ArgumentViews::ArgumentViews(Device device, nb::handle stream, std::span<PyObject* const> inputs,
                             std::span<PyObject* const> outputs)
    : device_(device), named_stream_(stream), stream_(to_stream(stream)) {
  if (!runtime::has_streams(device) || !stream.is_none()) return;
  for (const std::span<PyObject* const> arguments : {inputs, outputs}) {
    for (PyObject* argument : arguments) {
      const Library& library = library_of(argument);
      if (const std::optional<Stream> current = library.current_stream(device)) {
        stream_ = *current;
        stream_owner_ = &library;
        return;
      }
    }
  }
}

ArgumentViews::~ArgumentViews() {
  for (Py_buffer& view : exports_) PyBuffer_Release(&view);
}

void ArgumentViews::add(nb::handle array, std::string_view role, std::string_view name) {
  try {
    buffers_.push_back(view_of(array));
  } catch (const Error& error) {
    throw Error(error.code(), std::string(role) + (name.empty() ? "" : " ") + std::string(name) +
                                  ": " + error.what());
  }
}

void ArgumentViews::add_inputs(std::span<PyObject* const> arguments,
                               std::span<const Parameter> parameters) {
  const bool paired = arguments.size() == parameters.size();
  for (std::size_t place = 0; place < arguments.size(); ++place) {
    if (!paired) {
      buffers_.emplace_back(static_cast<const void*>(nullptr), u8, Dims(0));
    } else if (parameters[place].rank == 0 && is_number(arguments[place])) {
      add_number(arguments[place], parameters[place]);
    } else {
      add(arguments[place], "input", parameters[place].name);
    }
  }
}

Buffer ArgumentViews::view_of(nb::handle array) {
  const Library& library = library_of(array);
  if (!library.refusal.empty()) refuse_argument(library.refusal);
  if (library.torch) return view_of_tensor(array, library);
  std::optional<Buffer> view = through_exchange(array, library);
  if (!view) view = through_buffer_protocol(array);
  if (!view && nb::isinstance<QueuedArray>(array)) {
    auto& own = nb::cast<QueuedArray&>(array);
    own.order_before(stream_);
    own.last_stream = named_stream_.is_none() ? to_int(stream_) : nb::borrow(named_stream_);
    return own.array;
  }
  if (!view) view = through_capsule(array, library);
  return library.immutable ? retyped(*view, view->type(), false) : *view;
}

Buffer ArgumentViews::view_of_tensor(nb::handle tensor, const Library& library) {
  const TorchTensors& torch = *library.torch;
  if (!intercepted_) intercepted_ = torch.is_intercepted();
  torch.check(tensor, *intercepted_);
  if (owners_.empty()) owners_.reserve(buffers_.capacity());
  const nb::handle storage = owners_.emplace_back(torch.storage_of(tensor));
  std::optional<Buffer> view = through_exchange(tensor, library);
  if (!view) view = through_capsule(tensor, library);
  torch.check_extent(*view, storage);
  if (stream_owner_ != nullptr && stream_owner_->torch && view->device() == device_)
    workspace_allocator_ = &library;
  return *view;
}

/// Whether the library's own work on `device` and the call's are in one queue.
bool ArgumentViews::is_ordered(const Library& library, Device device) const {
  if (!runtime::has_streams(device) || (&library == stream_owner_ && device == device_))
    return true;
  return library.current_stream(device) == stream_;
}

std::optional<Buffer> ArgumentViews::through_exchange(nb::handle array, const Library& library) {
  if (library.exchange == nullptr) return std::nullopt;
  std::optional<Buffer> view;
  if (library.torch) {  // Its storage is held already.
    if (DLTensor tensor; library.exchange->describe(array.ptr(), &tensor) == 0)
      view.emplace(tensor);
  } else if (dlpack::VersionedTensor* managed = nullptr;
             library.exchange->export_managed(array.ptr(), &managed) == 0) {
    owners_.push_back(nb::capsule(managed, release_managed));
    view = view_of_managed(*managed);
  }
  if (!view) PyErr_Clear();  // `__dlpack__` will say what is wrong.
  // These functions do not order one stream's work before another's.
  if (view && !is_ordered(library, view->device())) view.reset();
  return view;
}

std::optional<Buffer> ArgumentViews::through_buffer_protocol(nb::handle array) {
  if (PyObject_CheckBuffer(array.ptr()) == 0) return std::nullopt;
  if (exports_.empty()) exports_.reserve(buffers_.capacity());
  Py_buffer& view = exports_.emplace_back();
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_RECORDS_RO) != 0) {
    exports_.pop_back();
    PyErr_Clear();  // The protocol has no format for bf16, and knows no GPU.
    return std::nullopt;
  }
  return view_of_export(view);
}

Buffer ArgumentViews::through_capsule(nb::handle array, const Library& library) {
  const nb::object exported = call_python(library.adapter.attr("export"), {array, to_int(stream_)});
  if (nb::isinstance<nb::str>(exported)) refuse_argument(nb::str(exported).c_str());
  // The capsule is not consumed, so its own destructor releases the tensor.
  const Buffer view = view_of_capsule(owners_.emplace_back(exported[0]));
  must_wait_ = must_wait_ || (named_stream_.is_none() && !is_ordered(library, view.device()));
  const nb::object type = exported[1];
  return type.is_none() ? view : retyped(view, nb::cast<DType>(type), view.writable());
}

void ArgumentViews::add_number(nb::handle number, const Parameter& parameter) {
  const DType type = parameter.type;
  const bool real = type == f64 || type == f32 || type == f16 || type == bf16;
  const auto refuse = [&](const char* reason) {
    refuse_argument("input " + parameter.name + " is " + std::string(to_string(type)) + ", but " +
                    nb::repr(number).c_str() + reason);
  };
  if (!real && PyFloat_Check(number.ptr())) refuse(" is a float");
  void* const element = arena_.allocate(size_of(type));
  if (real) {
    double value = 0;
    if (!nb::try_cast(number, value)) refuse(" does not fit");
    store_float(value, element, type);
  } else if (type == u64) {
    std::uint64_t value = 0;
    if (!nb::try_cast(number, value)) refuse(" does not fit");
    store_integer(static_cast<std::int64_t>(value), element, type);
  } else {
    std::int64_t value = 0;
    if (!nb::try_cast(number, value)) refuse(" does not fit");
    store_integer(value, element, type);
    if (load_integer(element, type) != value) refuse(" does not fit");
  }
  buffers_.emplace_back(static_cast<const void*>(element), type, Dims());
}

}  // namespace kiln::python
