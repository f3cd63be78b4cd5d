// The JIT and an exported kernel must accept the same calls, and refuse the rest for one reason.
#include <dlfcn.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/error.h>

#include <array>
#include <functional>
#include <random>
#include <regex>
#include <set>

#include "dsl/ir_of.h"
#include "export/runtime/types.h"
#include "tests/export/batch.h"
#include "tests/programs/random_program.h"

namespace kiln::testing {
namespace {

using ExportVerdicts = BatchTest;

// What both messages say, for each way to refuse a call.
constexpr std::array kReasons = {"the thread count is",
                                 "a size must be from 0",
                                 "overflows i64",
                                 "is above the limit",
                                 "t reads outside x",
                                 "the workspace has",
                                 "output y overlaps input x",
                                 "output y overlaps input ids",
                                 "output z overlaps input x",
                                 "output z overlaps input ids",
                                 "output z overlaps output y",
                                 "the workspace overlaps",
                                 "that the kernel computed is outside x"};

struct Verdict {
  int status = 0;
  std::string reason = {};
};

Verdict refusal(int status, const std::string& message) {
  for (const char* reason : kReasons) {
    if (message.find(reason) != std::string::npos) return {status, reason};
  }
  return {status, message};
}

Verdict verdict_of(const std::function<void()>& call) {
  try {
    call();
    return {};
  } catch (const Error& error) {
    return refusal(static_cast<int>(error.code()), error.what());
  }
}

// It needs a workspace, has a read that is checked before the call, and one that is checked in it.
constexpr const char* kProgram = R"(size A, B, C
input x: f32[A]
input ids: i32[B]
index i < B, j < B, k < C * C
t(i) = sum(k, x(i + k)) + 1
y(i) = t(i) / sum(j, t(j))
z(i) = x(ids(i))
output y, z
)";

enum class Workspace : std::uint8_t { own, lent, too_short, on_an_output };

// One call. Its arrays lie in one block, in which every word has the value `id`.
struct Trial {
  std::int64_t a, b, c;
  // Where x, ids, y and z start, in words.
  std::array<std::size_t, 4> starts;
  std::int32_t id;
  int threads;
  Workspace workspace;
};

Trial random_trial(std::mt19937& random) {
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto rarely = [&](std::int64_t usual, std::initializer_list<std::int64_t> others) {
    return below(8) == 0 ? others.begin()[random() % others.size()] : usual;
  };
  Trial trial = {
      .a = below(12),
      .b = below(5),
      .c = rarely(below(3), {-1, std::int64_t{1} << 21, ir::kMaxExtent, ir::kMaxExtent + 1}),
      .id = static_cast<std::int32_t>(rarely(0, {-1, 5, 12})),
      .threads = static_cast<int>(rarely(below(3), {-1, 1024, 1025})),
      .workspace = static_cast<Workspace>(rarely(below(2), {2, 3}))};
  for (int n = 0; n < 4; ++n) trial.starts[n] = below(4) == 0 ? below(48) : 12 * n;
  return trial;
}

// The memory of one call.
class Memory {
 public:
  explicit Memory(const Trial& trial) : trial_(trial), block_(64, trial.id) {}

  void* array(int number) { return &block_[trial_.starts[number]]; }

  // `needed` is 0 if asking for it was refused.
  std::span<std::byte> workspace(std::size_t needed) {
    if (trial_.workspace == Workspace::own || needed == 0) return {};
    if (trial_.workspace == Workspace::on_an_output && trial_.b > 0)
      return {static_cast<std::byte*>(array(2)), needed};
    lent_.resize(needed - (trial_.workspace == Workspace::too_short ? 1 : 0));
    return lent_;
  }

  [[nodiscard]] const std::vector<std::int32_t>& block() const { return block_; }

 private:
  Trial trial_;
  std::vector<std::int32_t> block_;
  std::vector<std::byte> lent_;
};

Verdict call_jit(const Kernel& kernel, const Trial& trial, Memory& memory) {
  const std::vector<Buffer> inputs = {Buffer(memory.array(0), f32, {trial.a}),
                                      Buffer(memory.array(1), i32, {trial.b})};
  const std::vector<Buffer> outputs = {Buffer(memory.array(2), f32, {trial.b}),
                                       Buffer(memory.array(3), f32, {trial.b})};
  CallOptions options;
  options.sizes = {{"C", trial.c}};
  options.threads = trial.threads;
  std::size_t needed = 0;
  verdict_of([&] { needed = kernel.workspace_bytes(inputs, outputs, options); });
  options.workspace = memory.workspace(needed);
  return verdict_of([&] { kernel(inputs, outputs, options); });
}

Verdict call_exported(void* library, const Trial& trial, Memory& memory) {
  using Size = std::int64_t;
  using Query = kiln_status (*)(std::size_t*, Size, Size, Size, const kiln_options*);
  using Run = kiln_status (*)(Size, Size, Size, void*, void*, void*, void*, const kiln_options*);
  const auto query = reinterpret_cast<Query>(dlsym(library, "judged_workspace_bytes"));
  const auto run = reinterpret_cast<Run>(dlsym(library, "judged"));
  const auto last_error = reinterpret_cast<const char* (*)()>(dlsym(library, "kiln_last_error"));

  kiln_options options = {.threads = trial.threads};
  std::size_t needed = 0;
  query(&needed, trial.a, trial.b, trial.c, &options);
  const std::span<std::byte> workspace = memory.workspace(needed);
  options.workspace = workspace.data();
  options.workspace_bytes = workspace.size();
  const kiln_status status = run(trial.a, trial.b, trial.c, memory.array(0), memory.array(1),
                                 memory.array(2), memory.array(3), &options);
  return status == KILN_OK ? Verdict() : refusal(status, last_error());
}

TEST_F(ExportVerdicts, AreThoseOfTheJitOnGoodAndBadCalls) {
  const Case item{.name = "judged", .program = parse(kProgram), .dynamic = true};
  export_case(item, {});
  output_of("cc -shared -o judged.so -u judged libjudged.a -lm -pthread");
  void* library = dlopen(folder.path("judged.so").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  const Kernel kernel =
      compile(item.program, Device::cpu(), {.threads = 2, .cache = {.mode = CacheMode::off}});

  std::mt19937 random(1);
  std::set<std::string> seen;
  for (int number = 0; number < 2000; ++number) {
    const Trial trial = random_trial(random);
    SCOPED_TRACE(fmt::format("trial {}: A = {}, B = {}, C = {}, {} threads", number, trial.a,
                             trial.b, trial.c, trial.threads));
    Memory jit_memory(trial);
    Memory exported_memory(trial);
    const Verdict jit = call_jit(kernel, trial, jit_memory);
    const Verdict exported = call_exported(library, trial, exported_memory);
    ASSERT_EQ(exported.reason, jit.reason);
    ASSERT_EQ(exported.status, jit.status);
    seen.insert(jit.reason);

    // A fault that the kernel finds as it runs leaves the outputs in any state.
    if (jit.reason == kReasons.back()) continue;
    ASSERT_TRUE(exported_memory.block() == jit_memory.block());
    ASSERT_TRUE(jit.status == 0 || jit_memory.block() == Memory(trial).block());
  }
  EXPECT_EQ(seen.erase(""), 1);
  EXPECT_THAT(seen, ::testing::UnorderedElementsAreArray(kReasons));
  dlclose(library);
}

TEST_F(ExportVerdicts, SizesAreRefusedExactlyAsTheJitRefusesThem) {
  const std::string head =
      "size A, B, C\ninput x: f32[A]\ninput z: f32[C]\nindex i < B, k < C - 1\n";
  std::vector<std::string> texts;
  for (const char* body :
       {"y(i) = z(0) * x(2 * i + 1)", "y(i) = sum(k, x(i + k) * z(k))",
        "y(i) = sum(k, x(A - 1 - k * B) * z(k))", "y(i) = where(z(0) > 0, x(i + 9), x(-i + C))",
        "y(i) = sum(k, x(2) * z(k)) + sum(i, x(2) * z(i))",
        "y(i) = x(i * (A - C) + (B - 4) % 3 + (C - 3) / 2) * z(0)",
        "y(i) = x(max(A - 3, 0) ^ (C >> 1) | (B & 1) << 1) + z(abs(~B + 2) - min(A, 1))",
        "y = scatter_add(x, {i + k}, z(k + 1))", "y(i) = z(i) > 0 && x(i) > 0"}) {
    texts.push_back(head + body + "\noutput y\n");
  }
  for (std::uint64_t seed = 100; seed < 116; ++seed) {
    texts.push_back(
        std::regex_replace(random_program(seed).text, std::regex("input const"), "input"));
  }

  std::mt19937 random(1);
  std::string headers;
  std::string calls;
  std::string expected;
  for (int number = 0; const std::string& text : texts) {
    const Case item{
        .name = fmt::format("sized{}", number++), .program = parse(text), .dynamic = true};
    const auto program = ir::ir_of(item.program);
    export_case(item, {});
    headers += fmt::format("#include \"{}.h\"\n", item.name);
    for (int trial = 0; trial < 80; ++trial) {
      std::vector<std::int64_t> sizes;
      std::string list;
      for (std::size_t n = 0; n < program->sizes.size(); ++n)
        list += fmt::format("{}, ", sizes.emplace_back(random() % 7));
      calls += fmt::format("printf(\"{0} {1}%d\\n\", {0}_workspace_bytes(&bytes, {1}NULL));\n",
                           item.name, list);
      expected += fmt::format("{} {}{}\n", item.name, list,
                              verdict_of([&] { ir::check_accesses(*program, sizes); }).status);
    }
  }
  folder.write("sizes.c", "#include <stdio.h>\n" + headers + "int main(void) {\nsize_t bytes;\n" +
                              calls + "}\n");
  EXPECT_EQ(output_of("cc sizes.c lib*.a -lm -pthread && ./a.out"), expected);
  EXPECT_THAT(expected,
              ::testing::AllOf(::testing::HasSubstr(" 0\n"), ::testing::HasSubstr(" 5\n")));
}

}  // namespace
}  // namespace kiln::testing
