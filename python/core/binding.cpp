#include "python/core/binding.h"

#include <unistd.h>

#include <bit>
#include <exception>
#include <set>
#include <tuple>
#include <unordered_set>
#include <utility>

namespace kiln::python {
namespace {

/// A std::source_location cannot be made at run time, but it only points at a record that the
/// compiler lays out, and GCC and Clang both lay it out like this.
struct LocationRecord {
  const char* file;
  const char* function;
  unsigned line;
  unsigned column;

  friend bool operator<(const LocationRecord& a, const LocationRecord& b) {
    return std::tie(a.line, a.column) != std::tie(b.line, b.column)
               ? std::tie(a.line, a.column) < std::tie(b.line, b.column)
               : std::less<>()(a.file, b.file);
  }
};

/// Like the compiler's own, its record lasts for good. The GIL guards the tables.
std::source_location location(std::string file, unsigned line, unsigned column) {
  static std::unordered_set<std::string> files;
  static std::set<LocationRecord> records;
  const char* name = files.insert(std::move(file)).first->c_str();
  return std::bit_cast<std::source_location>(&*records.insert({name, "", line, column}).first);
}

/// When Python exits, it ends a daemon thread that wants the GIL by unwinding it, which would run
/// destructors that need the GIL. The thread waits for the process to end instead, as it does by
/// itself from Python 3.14 on. Nothing else unwinds out of Python's C functions.
template <typename Work>
void unless_exiting(const Work& work) {
  try {
    work();
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace

std::source_location caller() {
  PyFrameObject* frame = PyEval_GetFrame();
  if (frame == nullptr) return location("<python>", 0, 0);
  PyCodeObject* code = PyFrame_GetCode(frame);
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(code));
  const nb::object file = nb::steal(PyUnicode_EncodeFSDefault(code->co_filename));
  if (!file) nb::raise_python_error();

  int line = 0;
  int column = 0;
  int end_line = 0;
  int end_column = 0;
  PyCode_Addr2Location(code, PyFrame_GetLasti(frame), &line, &column, &end_line, &end_column);
  return location(PyBytes_AS_STRING(file.ptr()), std::max(line, 0), std::max(column, 0) + 1);
}

void Unlocked::lock() {
  if (thread_ != nullptr) {
    unless_exiting([&] { PyEval_RestoreThread(std::exchange(thread_, nullptr)); });
  }
}

bool Unlocked::handle_signals() {
  if (thread_ == nullptr || std::this_thread::get_id() != owner_) return false;
  lock();
  const std::exception_ptr raised =
      PyErr_CheckSignals() != 0 ? std::make_exception_ptr(nb::python_error()) : nullptr;
  unlock();
  if (raised) std::rethrow_exception(raised);
  return false;
}

nb::object call_python(nb::handle function, std::initializer_list<nb::handle> arguments) {
  static_assert(sizeof(nb::handle) == sizeof(PyObject*));
  const auto* pointers = reinterpret_cast<PyObject* const*>(arguments.begin());
  PyObject* result = nullptr;
  unless_exiting(
      [&] { result = PyObject_Vectorcall(function.ptr(), pointers, arguments.size(), nullptr); });
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

void refuse_argument(const std::string& message) { throw Error(ErrorCode::argument, message); }

void refuse_definition(const std::string& message) {
  const std::source_location where = caller();
  throw Error(ErrorCode::program, std::string(where.file_name()) + ":" +
                                      std::to_string(where.line()) + ":" +
                                      std::to_string(where.column()) + ": " + message);
}

std::string class_name(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace kiln::python
