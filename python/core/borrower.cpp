// An array's memory is reached by the quickest route that it offers: DLPack's C functions
// (PyTorch), the buffer protocol (NumPy, JAX on the CPU), or a capsule from `__dlpack__`.
#include "python/core/borrower.h"

#include <array>
#include <bit>
#include <cstdint>

#include "python/core/device_array.h"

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

Buffer view_of_capsule(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"))
        ->dl_tensor;
  }
  using dlpack::VersionedTensor;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0) {
    refuse_argument("its __dlpack__ gave a " + class_name(capsule) +
                    ", not a fresh DLPack capsule");
  }
  const auto& managed =
      *static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed.version.major != dlpack::kMajorVersion) {
    refuse_argument("it has version " + std::to_string(managed.version.major) + " of DLPack");
  }
  const Buffer buffer(managed.tensor);
  // What is written to a copy would be lost.
  const bool writable =
      (managed.flags & (VersionedTensor::kReadOnly | VersionedTensor::kCopied)) == 0;
  return retyped(buffer, buffer.type(), writable);
}

}  // namespace

Borrower::Borrower(Device device, nb::handle stream, std::span<PyObject* const> arguments)
    : device_(device), named_stream_(stream), stream_(to_stream(stream)) {
  if (device == Device::cpu() || !stream.is_none()) return;
  for (PyObject* argument : arguments) {
    if (const std::optional<Stream> current = library_of(argument).current_stream(device)) {
      stream_ = *current;
      return;
    }
  }
}

Borrower::~Borrower() {
  for (Py_buffer& view : exports_) PyBuffer_Release(&view);
}

void Borrower::borrow(nb::handle array, std::string_view role, std::string_view name) {
  try {
    buffers_.push_back(view_of(array));
  } catch (const Error& error) {
    throw Error(error.code(), std::string(role) + (name.empty() ? "" : " ") + std::string(name) +
                                  ": " + error.what());
  }
}

void Borrower::borrow_inputs(std::span<PyObject* const> arguments,
                             std::span<const Parameter> parameters) {
  const bool paired = arguments.size() == parameters.size();
  for (std::size_t place = 0; place < arguments.size(); ++place) {
    if (!paired) {
      buffers_.emplace_back(static_cast<const void*>(nullptr), u8, Dims(0));
    } else if (parameters[place].rank == 0 && is_number(arguments[place])) {
      add_number(arguments[place], parameters[place]);
    } else {
      borrow(arguments[place], "input", parameters[place].name);
    }
  }
}

Buffer Borrower::view_of(nb::handle array) {
  const Library& library = library_of(array);
  library.check(array);
  std::optional<Buffer> view = through_exchange(array, library);
  if (!view) view = through_buffer_protocol(array);
  if (!view && nb::isinstance<QueuedArray>(array)) {
    auto& own = nb::cast<QueuedArray&>(array);
    own.order_before(stream_);
    own.last_stream = named_stream_.is_none() ? nb::int_(reinterpret_cast<std::uintptr_t>(stream_))
                                              : nb::borrow(named_stream_);
    return own.array;
  }
  if (!view) view = through_capsule(array, library);
  return library.immutable ? retyped(*view, view->type(), false) : *view;
}

std::optional<Buffer> Borrower::through_exchange(nb::handle array, const Library& library) {
  if (library.exchange == nullptr) return std::nullopt;
  DLTensor tensor;
  if (library.exchange->describe(array.ptr(), &tensor) != 0) {
    PyErr_Clear();  // `__dlpack__` will say what is wrong.
    return std::nullopt;
  }
  const Buffer view(tensor);
  // These functions do not order one stream's work before another's.
  if (view.device() != Device::cpu() && library.current_stream(view.device()) != stream_) {
    return std::nullopt;
  }
  return view;
}

std::optional<Buffer> Borrower::through_buffer_protocol(nb::handle array) {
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

Buffer Borrower::through_capsule(nb::handle array, const Library& library) {
  const nb::object exported = call_python(
      library.adapter.attr("export"), {array, nb::int_(reinterpret_cast<std::uintptr_t>(stream_))});
  if (nb::isinstance<nb::str>(exported)) refuse_argument(nb::str(exported).c_str());
  // The capsule is not consumed, so its own destructor releases the tensor.
  const Buffer view = view_of_capsule(owners_.emplace_back(exported[0]));
  must_wait_ = must_wait_ || (view.device() != Device::cpu() && named_stream_.is_none());
  const nb::object type = exported[1];
  return type.is_none() ? view : retyped(view, nb::cast<DType>(type), view.writable());
}

void Borrower::add_number(nb::handle number, const Parameter& parameter) {
  const DType type = parameter.type;
  const bool real = type == f64 || type == f32 || type == f16 || type == bf16;
  const auto refuse = [&](const char* reason) {
    refuse_argument("input " + parameter.name + " is " + std::string(to_string(type)) + ", but " +
                    nb::repr(number).c_str() + reason);
  };
  if (!real && PyFloat_Check(number.ptr())) refuse(" is a float");
  double as_real = 0;
  std::int64_t as_integer = 0;
  if (!(real ? nb::try_cast(number, as_real) : nb::try_cast(number, as_integer))) {
    refuse(" does not fit");
  }
  const Array value =
      Array::copy_of(real ? Buffer(&as_real, Dims()) : Buffer(&as_integer, Dims()), type);
  if (!real && Array::copy_of(value, i64).values<std::int64_t>()[0] != as_integer) {
    refuse(" does not fit");
  }
  owners_.push_back(nb::cast(QueuedArray(DeviceArray::copy_of(value, device_))));
  buffers_.emplace_back(nb::cast<QueuedArray&>(owners_.back()).array);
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
