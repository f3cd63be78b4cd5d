// What all the files of the extension share.
#pragma once

#include <kiln/error.h>
#include <kiln/interrupt.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <source_location>
#include <string>
#include <thread>
#include <vector>

namespace kiln::python {

namespace nb = nanobind;
using nb::literals::operator""_a;

// Each adds one part of the API. A part's classes come before any function that mentions them.
void bind_devices(nb::module_& module);
void bind_expressions(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_operations(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_random(nb::module_& module);
void bind_loops(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_schedules(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_explanations(nb::module_& module);
void bind_tuning(nb::module_& module);

/// The place in the Python code that is calling, for the API's `where` parameters.
std::source_location caller();

/// Throws ErrorCode::argument, or ErrorCode::program in the caller's name.
[[noreturn]] void refuse_argument(const std::string& message);
[[noreturn]] void refuse_definition(const std::string& message);

/// Such as "numpy.ndarray".
std::string class_name(nb::handle object);

template <std::size_t Length>
struct Hint {
  constexpr Hint(const char (&literal)[Length]) { std::copy_n(literal, Length, text); }
  char text[Length] = {};
};

inline bool is_anything(PyObject* /*object*/) { return true; }

/// A Python object that `accepts` lets through, and whose type is `hint` in signatures and stubs.
template <Hint hint, bool (*accepts)(PyObject*) = is_anything>
class Hinted : public nb::object {
  NB_OBJECT_DEFAULT(Hinted, object, hint.text, accepts)
  explicit Hinted(nb::object value) : object(std::move(value)) {}
};

/// `convert` of each item of a Python iterable.
template <typename Item>
std::vector<Item> converted(nb::handle items, Item (*convert)(nb::handle)) {
  std::vector<Item> list;
  for (const nb::handle item : items) list.push_back(convert(item));
  return list;
}

/// Gives up the GIL while it lives. Unlike nanobind's guard, it does not abort the process when
/// Python exits while a daemon thread is in Kiln. Meanwhile, loops run Python's signal handlers now
/// and then, so that Ctrl-C ends them.
class Unlocked {
 public:
  Unlocked() { unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock(); }

  /// These take the GIL back for a while, and give it up again.
  void lock();
  void unlock() { thread_ = PyEval_SaveThread(); }

 private:
  /// Throws what a handler raises, and otherwise returns false.
  bool handle_signals();

  PyThreadState* thread_ = nullptr;
  std::thread::id owner_ = std::this_thread::get_id();
  InterruptScope scope_{[this] { return handle_signals(); }};
};

/// `function(arguments...)`, for Python code that runs in a call or a search. Like Unlocked, it
/// lets Python exit meanwhile.
nb::object call_python(nb::handle function, std::initializer_list<nb::handle> arguments);

/// Runs `work` while other Python threads may run too. It must touch no Python object.
template <typename Work>
auto without_gil(const Work& work) {
  const Unlocked unlocked;
  return work();
}

}  // namespace kiln::python
