// The C++ API of release 0.1.
#include <kiln/kiln.h>

#include <cstdio>
#include <sstream>
#include <vector>

using namespace kiln;
using namespace std::chrono_literals;

namespace {

int failures = 0;

void check(bool holds, const char* what) {
  if (!holds) std::fprintf(stderr, "wrong: %s\n", what);
  failures += holds ? 0 : 1;
}

}  // namespace

int main() try {
  const Size M("M"), K("K"), N("N");
  const Tensor X = input("X", f32, {M, K}), W = constant_input("W", f32, {K, N});
  const Index i("i", M), j("j", N), k("k", K);
  Tensor H("H"), Y("Y"), loss("loss");
  H(i, j) = sum(k, X(i, k) * W(k, j));
  Y(i, j) = where(j <= i, relu(H(i, j)), -1);
  loss() = sum({i, j}, H(i, j));
  const Program layer({X, W}, {Y});
  check(parse(to_string(layer), "layer.kiln") == layer, "the program's text");
  check(layer.inputs()[1].constant && layer.outputs()[0].name == "Y", "the parameters");

  Schedule schedule;
  schedule[H].block(k, one_of(2, whole)).tile(i, 2).stage(W, {.at = k});
  check(parse_schedule(to_string(schedule)) == schedule, "the schedule's text");

  const Sizes sizes = {{M, 2}, {K, 3}, {"N", 2}};
  const std::vector<float> x = {1, 2, 3, 4, 5, 6}, w = {1, 0, 0, 1, 1, 1};
  const std::vector<float> expected = {4, -1, 10, 11};
  const Buffer left(x, {2, 3}), right(w.data(), {3, 2}, {.strides = {2, 1}});

  const TuneResult best =
      tune(layer, Device::cpu(),
           {.sizes = sizes,
            .budget = 300ms,
            .schedule = schedule,
            .threads = 2,
            .inputs = {left, right},
            .retune = true,
            .progress = [](const TuneProgress& now) { return now.trials < 3; }});
  check(best.trials > 0 && best.faults.empty() && best.best_seconds > 0, "tuning");

  const Kernel kernel = compile(
      layer, Device::cpu(),
      {.sizes = sizes, .schedule = schedule, .threads = 2, .cache = {.mode = CacheMode::strict}});
  check(kernel.from_cache() && kernel.origin() == ScheduleOrigin::tuned, "the winner");
  std::vector<float> y(4);
  kernel({left, right}, {Buffer(y, {2, 2})});
  check(y == expected, "a call");

  const Kernel bound =
      compile(Program({X, W}, {softmax(matmul(X, W) * 0, {.axis = -1})})).bind({right});
  Array shares(f32, bound.output_shapes({left})[0]);
  std::vector<std::byte> workspace(bound.workspace_bytes({left}));
  bound({left}, {shares}, {.threads = 1, .workspace = workspace});
  check(shares.values<float>()[3] == 0.5F, "the operation library");

  std::vector<float> slope(6);
  compile(Program({X, W}, grad(loss, {X})))({left, right}, {Buffer(slope, {2, 3})});
  check(slope == std::vector<float>{1, 1, 2, 1, 1, 2}, "a gradient");

  std::ostringstream report;
  report << explain(layer, Device::cpu(), {.sizes = sizes}, {.measure = false});
  check(!report.str().empty(), "explain");

  try {
    kernel({right, left}, {Buffer(y, {2, 2})});
    check(false, "a refusal");
  } catch (const Error& error) {
    check(static_cast<int>(error.code()) == 4, "an error's code");
  }
  return failures;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
