// Schedules and their verbs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "python/core/expressions.h"
#include "python/core/options.h"

namespace kiln::python {
namespace {

using AxisLike = Hinted<"kiln._core.Index | str | int">;
using ChoiceLike = Hinted<"kiln._core.Choice | int">;

Axis to_axis(nb::handle axis) {
  if (nb::isinstance<IndexExpr>(axis)) return nb::cast<const IndexExpr&>(axis).index;
  if (nb::isinstance<nb::str>(axis)) return nb::cast<std::string>(axis);
  if (int position = 0; PyIndex_Check(axis.ptr()) != 0 && nb::try_cast(axis, position)) {
    return position;
  }
  nb::raise_type_error("an axis is an Index, its name or its position, not %s",
                       nb::repr(axis).c_str());
}

std::optional<Axis> to_optional_axis(nb::handle axis) {
  return axis.is_none() ? std::nullopt : std::optional(to_axis(axis));
}

Choice to_choice(nb::handle choice) {
  if (nb::isinstance<Choice>(choice)) return nb::cast<Choice>(choice);
  if (std::int64_t value = 0; PyIndex_Check(choice.ptr()) != 0 && nb::try_cast(choice, value)) {
    return {value, caller()};
  }
  nb::raise_type_error("a number in a schedule is an integer, whole or one_of(...), not %s",
                       nb::repr(choice).c_str());
}

/// What `schedule[tensor]` gives. Unlike a StageSchedule, it keeps its schedule alive.
struct Stage {
  nb::object schedule;
  TensorName name;

  [[nodiscard]] StageSchedule verbs() const { return nb::cast<Schedule&>(schedule)[name]; }
};

using Verbs = nb::class_<Stage>;

void define_bare(Verbs& verbs, const char* name, StageSchedule (StageSchedule::*verb)(),
                 const char* doc) {
  const auto say = [verb](const Stage& self) {
    (self.verbs().*verb)();
    return self;
  };
  verbs.def(name, say, doc);
}

void define_counted(Verbs& verbs, const char* name, const char* count,
                    StageSchedule (StageSchedule::*verb)(const Axis&, const Choice&),
                    const char* doc) {
  const auto say = [verb](const Stage& self, const AxisLike& axis, const ChoiceLike& number) {
    (self.verbs().*verb)(to_axis(axis), to_choice(number));
    return self;
  };
  verbs.def(name, say, "axis"_a, nb::arg(count), doc);
}

void define_listing(Verbs& verbs, const char* name, const char* signature,
                    StageSchedule (StageSchedule::*verb)(const std::vector<Axis>&),
                    const char* doc) {
  const auto say = [verb](const Stage& self, const nb::args& axes) {
    (self.verbs().*verb)(converted(axes, to_axis));
    return self;
  };
  verbs.def(name, say, nb::sig(signature), doc);
}

void define_reading(Verbs& verbs, const char* name,
                    StageSchedule (StageSchedule::*verb)(const TensorName&, const ReadOptions&),
                    const char* doc) {
  const auto say = [verb](const Stage& self, const TensorNameLike& tensor, const AxisLike& along) {
    (self.verbs().*verb)(to_tensor_name(tensor), {.along = to_optional_axis(along)});
    return self;
  };
  verbs.def(name, say, "tensor"_a, nb::kw_only(), "along"_a = nb::none(), doc);
}

#define KILN_AXIS "kiln._core.Index | str | int"
#define KILN_CHOICE "kiln._core.Choice | int"
#define KILN_GIVES_VERBS ") -> kiln._core.StageSchedule"

void bind_verbs(nb::module_& module) {
  Verbs verbs(module, "StageSchedule",
              "The directives for one stage, which `schedule[tensor]` gives.\n\n"
              "Each returns the stage, so they chain. An axis is an `Index`, its name or its "
              "position, and a number may be `one_of` several.");
  verbs.def(
      "block",
      [](const Stage& self, const AxisLike& axis, const nb::args& sizes) {
        self.verbs().block(to_axis(axis), converted(sizes, to_choice));
        return self;
      },
      nb::sig("def block(self, axis: " KILN_AXIS ", /, *sizes: " KILN_CHOICE KILN_GIVES_VERBS),
      "Cuts an axis into blocks for the caches. Further sizes cut each block again.");
  define_counted(verbs, "tile", "size", &StageSchedule::tile,
                 "Keeps this many positions of an axis in registers at a time.");
  define_listing(verbs, "order", "def order(self, *axes: " KILN_AXIS KILN_GIVES_VERBS,
                 &StageSchedule::order, "Nests the block loops, outermost first.");
  define_listing(verbs, "parallel", "def parallel(self, *axes: " KILN_AXIS KILN_GIVES_VERBS,
                 &StageSchedule::parallel, "Shares the blocks of these axes among threads.");
  define_bare(verbs, "serial", &StageSchedule::serial, "Runs the stage's loops on one thread.");
  define_bare(verbs, "persistent", &StageSchedule::persistent,
              "On a GPU, launches only as many thread blocks as run at once.");
  define_bare(verbs, "transient", &StageSchedule::transient,
              "On a GPU, launches a thread block for each block of the stage.");
  define_counted(verbs, "cluster", "blocks", &StageSchedule::cluster,
                 "On a Hopper GPU, lets neighbouring blocks fetch their common operands once.");
  verbs.def(
      "vectorize",
      [](const Stage& self, const AxisLike& axis) {
        self.verbs().vectorize(to_axis(axis));
        return self;
      },
      "axis"_a, "Lays vector lanes along an axis.");
  define_bare(verbs, "scalar", &StageSchedule::scalar, "Uses no vectors for this stage.");
  define_counted(verbs, "unroll", "count", &StageSchedule::unroll,
                 "Repeats the body of an axis's innermost loop.");
  define_counted(verbs, "split", "parts", &StageSchedule::split,
                 "Cuts a reduction into parts that are reduced in parallel and then merged.");
  verbs.def(
      "stage",
      [](const Stage& self, const TensorNameLike& tensor, const AxisLike& at,
         std::optional<int> level, const AxisLike& along) {
        self.verbs().stage(
            to_tensor_name(tensor),
            {.at = to_optional_axis(at), .level = level, .along = to_optional_axis(along)});
        return self;
      },
      "tensor"_a, nb::kw_only(), "at"_a = nb::none(), "level"_a = nb::none(),
      "along"_a = nb::none(),
      "Copies what each block reads of a tensor into a packed buffer.\n\n"
      "`at` and `level` name the block loop in which the copy is made. `along` picks the reads "
      "that move with that axis.");
  define_reading(verbs, "stage_once", &StageSchedule::stage_once,
                 "Packs all of a tensor before the stage's loops.");
  define_reading(verbs, "read_in_place", &StageSchedule::read_in_place,
                 "Reads a tensor without packing it.");
  define_bare(verbs, "write_past_cache", &StageSchedule::write_past_cache,
              "Writes the results straight to memory, without reading the lines they replace.");
  define_bare(verbs, "write_to_cache", &StageSchedule::write_to_cache,
              "Writes the results through the caches, where their next reader may find them.");
  define_bare(verbs, "inlined", &StageSchedule::inlined, "Computes this stage anew at each read.");
  verbs.def(
      "fuse_into",
      [](const Stage& self, const TensorNameLike& consumer, const AxisLike& at,
         std::optional<int> level) {
        self.verbs().fuse_into(to_tensor_name(consumer),
                               {.at = to_optional_axis(at), .level = level});
        return self;
      },
      "consumer"_a, nb::kw_only(), "at"_a = nb::none(), "level"_a = nb::none(),
      "Computes this stage block by block, inside a consumer's loops.\n\n"
      "`at` names the axis of that block loop, and `level` which of its loops, counting from the "
      "outermost.");
  define_bare(verbs, "in_memory", &StageSchedule::in_memory,
              "Computes all of this stage before any consumer starts.");
}

}  // namespace

void bind_schedules(nb::module_& module) {
  const nb::class_<Choice> choice(
      module, "Choice",
      "A number in a schedule that is not a plain integer: `whole`, or what `one_of` gives.");
  module.attr("whole") = Choice(whole);
  module.def(
      "one_of",
      [](const nb::args& options) { return one_of(converted(options, to_choice), caller()); },
      nb::sig("def one_of(*options: " KILN_CHOICE ") -> kiln._core.Choice"),
      "A number in a schedule that the tuner chooses among `options`. Untuned, the first is used.");
  bind_verbs(module);

  const auto text_of = [](const Schedule& self) { return to_string(self); };
  nb::class_<Schedule> schedule(
      module, "Schedule", "How a program is computed. What it leaves open, the compiler fills in.");
  schedule.def(nb::init<>(), "An empty schedule, which leaves everything to the compiler.")
      .def(
          "__getitem__",
          [](nb::pointer_and_handle<Schedule> self, const TensorNameLike& stage) {
            return Stage{nb::borrow(self.h), to_tensor_name(stage)};
          },
          "The directives for a stage, given by its tensor or its name.")
      .def_prop_ro("empty", &Schedule::empty, "Whether it leaves everything open.")
      .def(
          "__eq__",
          [](const Schedule& self, nb::handle other) {
            return nb::isinstance<Schedule>(other) && self == nb::cast<const Schedule&>(other);
          },
          "other"_a.none())
      .def("__str__", text_of)
      .def("__copy__", [](const Schedule& self) { return self; })
      .def("__getstate__", text_of)
      .def("__setstate__", [](Schedule* self, std::string_view text) {
        new (self) Schedule(parse_schedule(text));
      });
  nb::setattr(schedule, "__hash__", nb::none());

  module.def(
      "parse_schedule",
      [](std::string_view text, const PathLike& file) {
        return without_gil([text, name = to_path(file)] { return parse_schedule(text, name); });
      },
      "text"_a, "file"_a = "<schedule>",
      "Reads a schedule in the text form, as `str(schedule)` writes it. `file` is only the name "
      "that errors give.");
}

}  // namespace kiln::python
