// Bad candidates, built directly in LLVM IR and run by the real worker.
#include <gmock/gmock.h>
#include <kiln/program.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "codegen/llvm/abi.h"
#include "codegen/llvm/builder.h"
#include "codegen/llvm/host.h"
#include "dsl/ir_of.h"
#include "jit/records.h"
#include "tests/common/scratch.h"
#include "tuner/tune.h"
#include "tuner/worker/local_measurer.h"

namespace kiln::tuner {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::HasSubstr;

constexpr int kLength = 4096;

Program twice(const std::string& output = "y") {
  return parse("input x: f32[4096]\nindex i < 4096\ny(i) = 2 * x(i)\noutput " + output);
}

/// An object whose kiln_run is `run`.
std::string object_that(const std::function<void(cpu::Builder&, cpu::Pointer)>& run,
                        std::int64_t workspace_bytes = 0) {
  cpu::Builder builder(cpu::find_target(""));
  builder.function(cpu::kWorkspaceBytesSymbol, 0,
                   [&](auto, auto) { return builder.integer(workspace_bytes); });
  for (const char* name :
       {cpu::kBindingBytesSymbol, cpu::kConstantBytesSymbol, cpu::kPrepareSymbol}) {
    builder.function(name, 0, [](auto, auto) { return cpu::Value(); });
  }
  builder.function(cpu::kRunSymbol, 0, [&](cpu::Pointer context, auto) {
    run(builder, context);
    return cpu::Value();
  });
  return builder.finish(cpu::Output::object);
}

void idle(cpu::Builder& b, cpu::Pointer context, std::int64_t steps) {
  b.loop(b.integer(0), b.integer(steps), 1, [&](cpu::Value) {
    b.store_atomic(b.offset(context, b.integer(offsetof(cpu::Context, fault)), u8), b.integer(0));
  });
}

/// Sets the first `count` elements of an argument, y unless it is given, to `factor` times x's.
void scale(cpu::Builder& b, cpu::Pointer context, double factor, int count, int argument = 1) {
  const cpu::Pointer arguments = b.load_pointer(context);
  const cpu::Pointer x = b.load_pointer(arguments);
  const cpu::Pointer to = b.load_pointer(b.offset(arguments, b.integer(argument), i64));
  b.loop(b.integer(0), b.integer(count), 1, [&](cpu::Value i) {
    b.store(b.offset(to, i, f32), b.real(factor, f32) * b.load(b.offset(x, i, f32), f32));
  });
}

std::string scaling(double factor, int count, std::int64_t delay = 0) {
  return object_that([&](cpu::Builder& b, cpu::Pointer context) {
    idle(b, context, delay);
    scale(b, context, factor, count);
  });
}

/// It computes y, and then doubles the first element of x into that of an argument.
std::string with_stray_write(int argument) {
  return object_that([&](cpu::Builder& b, cpu::Pointer context) {
    scale(b, context, 2, kLength);
    scale(b, context, 2, 1, argument);
  });
}

std::string crashing() {
  return object_that([](cpu::Builder& b, cpu::Pointer context) {
    b.store(b.offset(context, b.integer(std::int64_t{1} << 62), u8), b.integer(0));
  });
}

std::string hanging() {
  return object_that([](cpu::Builder& b, cpu::Pointer context) { idle(b, context, INT64_MAX); });
}

/// The first candidates get the given code in place of their own. The very first is the default.
class SabotagedMeasurer : public LocalMeasurer {
 public:
  SabotagedMeasurer(Task task, std::vector<std::string> objects)
      : LocalMeasurer(std::move(task), Device::cpu(), 1), objects_(std::move(objects)) {}

  std::vector<CompileResult> collect(Timeouts timeouts) override {
    std::vector<CompileResult> all = LocalMeasurer::collect(timeouts);
    for (CompileResult& one : all) {
      if (one.ticket < std::ssize(objects_)) one.object = objects_[one.ticket];
    }
    return all;
  }

 private:
  std::vector<std::string> objects_;
};

void expect_no_bad_winner(const Program& program,
                          const std::vector<std::pair<std::string, Outcome>>& bad) {
  // The default is so slow that every other would win, on any machine. The second is the plan
  // without the partial schedule, which is compiled only for the final comparison.
  std::vector<std::string> objects = {scaling(2, kLength, 1'000'000), scaling(2, kLength)};
  for (const auto& [object, outcome] : bad) objects.push_back(object);
  const testing::ScratchFolder folder;
  const CompileOptions options{
      .schedule = parse_schedule("y.block(i, one_of(64, 128, 192, 256, 320, 384, 448, 512))"),
      .threads = 1,
      .cache = {.path = folder.path("cache.db")}};
  std::vector<float> x(kLength, 3);

  ::testing::internal::CaptureStderr();
  const TuneResult result = tune_with(
      {.measurer =
           [&](Task task, Device) {
             return std::make_unique<SabotagedMeasurer>(std::move(task), objects);
           }},
      program, Device::cpu(),
      {.budget = 10min,
       .schedule = options.schedule,
       .threads = 1,
       .cache = options.cache,
       .inputs = {x},
       .progress = [&](const TuneProgress& at) { return at.trials < std::ssize(objects); },
       .memory_limit = std::size_t{768} << 20});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("This is Kiln's fault"));
  EXPECT_THAT(x, Each(3));

  const jit::Request request = jit::make_request(program, Device::cpu(), options);
  const std::vector<cache::Trial> trials = request.store->trials_of(jit::tuning_key(request));
  ASSERT_GE(trials.size(), objects.size());
  std::vector<std::string> faults;
  for (std::size_t i = 0; i < bad.size(); ++i) {
    EXPECT_EQ(to_string(trials[i + 1].outcome), to_string(bad[i].second)) << trials[i + 1].message;
    if (is_fault(bad[i].second)) faults.push_back(trials[i + 1].message);
  }
  ASSERT_EQ(result.faults.size(), faults.size());
  for (std::size_t i = 0; i < faults.size(); ++i) {
    EXPECT_EQ(result.faults[i].message, faults[i]);
    EXPECT_NE(result.faults[i].schedule, result.schedule);
  }

  const Kernel winner = compile(program, Device::cpu(), options);
  EXPECT_TRUE(winner.from_cache());
  EXPECT_LT(result.best_seconds, result.default_seconds);
  std::vector<float> y(kLength);
  winner({x}, {y});
  EXPECT_THAT(y, Each(6));
}

TEST(Isolation, NoBadCandidateWinsAndTheCallerSurvives) {
  expect_no_bad_winner(twice(),
                       {{crashing(), Outcome::crashed},
                        {hanging(), Outcome::hung},
                        {object_that([](auto&, auto) {}, std::int64_t{3} << 30), Outcome::skipped},
                        {scaling(2, kLength / 2), Outcome::wrong},
                        {scaling(2.0001, kLength), Outcome::wrong}});
}

TEST(Isolation, ACandidateInPlaceCannotReachTheCallersData) {
  expect_no_bad_winner(twice("y in x"),
                       {{scaling(0, kLength), Outcome::wrong},
                        {scaling(2, kLength - 1), Outcome::wrong},
                        // The first writes to its input. The second is wrong only in place.
                        {with_stray_write(0), Outcome::wrong},
                        {with_stray_write(1), Outcome::wrong}});
}

/// The state of a process, such as 'R', and its parent. One that has gone is 'Z'.
std::pair<char, pid_t> state_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line);
  const std::size_t at = line.rfind(')');
  if (at == std::string::npos) return {'Z', 0};
  return {line[at + 2], std::stoi(line.substr(at + 3))};
}

std::map<char, pid_t> children_by_state(pid_t parent) {
  std::map<char, pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const auto [state, its_parent] = state_of(std::stoi(name));
    if (its_parent == parent) children[state] = std::stoi(name);
  }
  return children;
}

bool eventually(const std::function<bool()>& holds) {
  for (int tries = 0; tries < 3000; ++tries, std::this_thread::sleep_for(20ms)) {
    if (holds()) return true;
  }
  return false;
}

TEST(Isolation, CompilersPauseDuringATimingAndNoWorkerOutlivesItsParent) {
  const Program program = twice();
  const std::string right = scaling(2, kLength);
  const std::string endless = hanging();
  const pid_t tuner = fork();
  if (tuner == 0) {
    LocalMeasurer measurer({{{.program = ir::ir_of(program)}}}, Device::cpu(), 1);
    measurer.submit(0, 0, "");
    measurer.collect({});
    measurer.prepare(0, right, {});
    measurer.submit(1, 0, "");
    measurer.time_interleaved(0, {endless}, {}, {});
    _exit(1);
  }
  std::map<char, pid_t> workers;
  EXPECT_TRUE(eventually([&] {
    workers = children_by_state(tuner);
    return workers.contains('T') && workers.contains('R');
  }));
  kill(tuner, SIGKILL);
  waitpid(tuner, nullptr, 0);
  for (const auto& worker : workers) {
    EXPECT_TRUE(eventually([&] { return state_of(worker.second).first == 'Z'; }));
  }
}

}  // namespace
}  // namespace kiln::tuner
