#include "tests/export/batch.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <regex>
#include <set>
#include <sstream>

#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "export/export.h"
#include "ir/held_values.h"
#include "runtime/arguments.h"
#include "support/files.h"
#include "tests/programs/layered.h"
#include "tests/programs/loop_cases.h"
#include "tests/programs/random_program.h"
#include "tuner/measure/random_inputs.h"

namespace kiln::testing {
namespace {

std::size_t bytes_of(const Buffer& array) { return array.element_count() * size_of(array.type()); }

Array output_array(const Case& item, const ir::Program& program, const ir::OutputInfo& output) {
  return {program.tensors[output.tensor].type,
          runtime::shape_of(program, output.tensor, item.sizes)};
}

// The parameters are put in the order that docs/export.md gives, with no help from the exporter.
std::string caller_of(const Case& item) {
  const auto program = ir::ir_of(item.program);
  std::string body;
  std::string bound;
  std::string passed;
  std::set<std::int64_t> bound_sizes;
  const std::vector<int> constants = runtime::input_arguments(*program, runtime::Inputs::constant);
  for (const int input : constants) {
    ir::for_each_node(program->tensors[input].shape, [&](const ir::Expr& node) {
      if (node->op == ir::Op::size) bound_sizes.insert(node->value);
    });
  }
  for (int size = 0; item.dynamic && size < std::ssize(item.sizes); ++size) {
    (bound_sizes.contains(size) ? bound : passed) += fmt::format("{}, ", item.sizes[size]);
  }
  for (int n = 0; n < given_input_count(*program); ++n) {
    body += fmt::format("  void* in{0} = load(\"{1}.in{0}\", {2});\n", n, item.name,
                        bytes_of(item.inputs[n]));
    (program->tensors[n].constant ? bound : passed) += fmt::format("in{}, ", n);
  }
  std::string saves;
  for (int n = 0; const ir::OutputInfo& output : program->outputs) {
    const std::size_t bytes = bytes_of(output_array(item, *program, output));
    std::string pointer = fmt::format("in{}", output.in_place);
    if (output.in_place < 0 || program->tensors[output.in_place].constant) {
      pointer = fmt::format("out{}", n);
      body += fmt::format("  void* {} = room({});\n", pointer, bytes);
      passed += pointer + ", ";
    }
    saves += fmt::format("  save(\"{}.out{}\", {}, {});\n", item.name, n++, pointer, bytes);
  }
  if (!constants.empty()) {
    body += fmt::format(
        "  {0}_constants* constants = NULL;\n  require({0}_bind(&constants, {1}&options));\n",
        item.name, bound);
    passed.insert(0, "constants, ");
    saves += fmt::format("  {}_release(constants);\n", item.name);
  }
  return fmt::format("static void call_{0}(void) {{\n{1}  require({0}({2}&options));\n{3}}}\n",
                     item.name, body, passed, saves);
}

}  // namespace

Case case_of(const std::string& name, const std::string& text, const Sizes& sizes, bool dynamic) {
  Case item{.name = name, .program = parse(text), .dynamic = dynamic};
  for (const SizeValue& size : runtime::infer_sizes(item.program, {}, sizes))
    item.sizes.push_back(size.value);
  item.inputs =
      tuner::random_inputs(*ir::ir_of(item.program), item.sizes, tuner::Distribution::natural);
  while (item.inputs.size() > item.program.inputs().size()) item.inputs.pop_back();
  return item;
}

std::vector<Case> sample_cases(bool dynamic) {
  std::set<std::filesystem::path> files;
  for (const auto& file : std::filesystem::directory_iterator(KILN_SOURCE_DIR "/samples/programs"))
    files.insert(file);
  std::vector<Case> cases;
  for (const std::filesystem::path& file : files) {
    const std::string text = read_file(file, 1 << 20);
    const auto program = ir::ir_of(parse(text));
    // With more sizes, each must be smaller for the interpreter to finish.
    const std::int64_t limit = program->sizes.size() > 4 ? 9 : program->sizes.size() > 2 ? 37 : 70;
    Sizes sizes;
    for (const auto& [name, declared, is_counter] : program->sizes) {
      const std::int64_t value = declared.value_or(limit);
      sizes.emplace_back(
          name, value <= 16 ? std::min<std::int64_t>(value, 2) : limit + 2 * std::ssize(sizes));
    }
    cases.push_back(
        case_of(file.stem().string() + (dynamic ? "_dynamic" : "_fixed"), text, sizes, dynamic));
  }
  return cases;
}

std::vector<Case> large_cases() {
  // Constant steps, literals that become arguments, a checked read, and scatters from step to step.
  const std::string text = repeated(
      "size T = 300\ninput x0: f32[T, 16]\ninput at: i32[]\n"
      "input const A: f32[13, 16, 4]\nindex t < T, d < 16, e < 16, r < 4\n"
      "log0(d) = x0(0, d)\n",
      R"(W{n}(d, e) = sum(r, A({n}, d, r) * A({n}, e, r)) / 64
p{n}(t, e) = sum(d, x{m}(t, d) * W{n}(d, e))
log{n} = scatter(log{m}, {{(at() + {n}) % 16}}, x{m}(0, 1))
x{n}(t, e) = x{m}(t, e) + p{n}(t, e) / {n} + log{n}(e)
)",
      12);
  std::vector<Case> cases;
  cases.push_back(case_of("layers", text, {{"T", 270}}, true));
  // It has no constant input, so it must have no function to bind them.
  cases.push_back(case_of("stepping",
                          repeated("input x0: f32[4, 9]\nindex t < 4, d < 9, e < 9\n"
                                   "Z(d) = sum(e, 1.0 / (1 + (d - e) * (d - e)))\n",
                                   "p{n}(t, d) = sum(e, x{m}(t, e) * x{m}(0, (d + e) % 9))\n"
                                   "x{n}(t, d) = x{m}(t, d) / Z(d) + p{n}(t, d) / 2{n}.5\n",
                                   20),
                          {}, false));
  cases.push_back(case_of("attending", transformer(3), {}, false));
  return cases;
}

std::vector<Case> variant_cases() {
  const std::string text = R"(size M = 50, K = 48, N = 80
input X: f32[M, K]
input const W: f32[K, N]
index i < M, j < N, k < K
Y(i, j) = sum(k, X(i, k) * W(k, j))
output Y
)";
  std::vector<Case> cases;
  cases.push_back(case_of("in_class", text, {{"M", 64}}, true));
  cases.push_back(case_of("more_rows", text, {{"M", 65}}, true));
  cases.push_back(case_of("other_weights", text, {{"N", 81}}, true));
  // Its binding has temporaries.
  const std::string folded = R"(size M = 50, K = 48, N = 80, R = 12
input X: f32[M, K]
input const W: f32[K, N], const A: f32[K, R], const B: f32[R, N], const S: f32[N]
index i < M, j < N, k < K, r < R
Y(i, j) = sum(k, X(i, k) * (W(k, j) + sum(r, A(k, r) * B(r, j)))) / sqrt(abs(S(j)) + 1)
output Y
)";
  cases.push_back(case_of("folded", folded, {{"M", 64}}, true));
  return cases;
}

std::vector<Case> declaring_cases() {
  const std::string text = R"(size D = 8, H = 2, T = 5
require D == H * 4, T <= 6
constant table: f16[6] = [1, -2, 0.5, 4, 5, 6], at: u8[3] = [5, 0, 2], none: i64[0] = []
constant scale: f64[] = 0.25
input x: f32[T]
input const w: f32[D]
index t < T, h < H, d < 4, n < 0
y(t, h) = x(t) * table(t) + table(at(t % 3)) * sum(d, w(h * 4 + d)) * scale() + sum(n, none(n))
output y
)";
  std::vector<Case> cases;
  cases.push_back(case_of("with_inputs", text, {{"D", 12}, {"T", 6}}, true));
  cases.push_back(case_of("alone", std::regex_replace(text, std::regex("const "), ""), {}, false));
  return cases;
}

std::vector<Case> loop_cases() {
  std::vector<Case> cases;
  for (const LoopCase& loop : kLoopCases) {
    const bool is_dynamic = cases.size() % 2 == 0;
    cases.push_back(case_of(std::string(loop.name), std::string(loop.text),
                            {{"T", std::ssize(cases) % 3 + 5}}, is_dynamic));
  }
  cases.push_back(case_of("no_steps", std::string(kJacobi.text), {{"T", 0}}, true));
  return cases;
}

std::vector<Case> random_cases(std::uint64_t first, std::uint64_t count) {
  if (const char* seeds = std::getenv("KILN_EXPORT_SEEDS"))
    std::istringstream(seeds) >> first >> count;
  std::vector<Case> cases;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    RandomProgram random = random_program(seed);
    cases.push_back({fmt::format("seed{}", seed), parse(random.text), random.sizes,
                     std::move(random.inputs), seed % 2 == 1});
  }
  return cases;
}

Platform emulated(const std::string& architecture, const std::string& target) {
  return {.target = target,
          .compiler = architecture + "-linux-gnu-gcc -static -Wall -Werror",
          .runner = "qemu-" + architecture};
}

std::string BatchTest::export_case(const Case& item, const Platform& platform) {
  CompileOptions options = {
      .threads = 2, .cache = {.mode = CacheMode::off}, .target = platform.target};
  if (!item.dynamic) options.sizes = runtime::named_sizes(*ir::ir_of(item.program), item.sizes);
  const Device device = platform.target.starts_with("sm_") ? Device::cuda() : Device::cpu();
  const exporting::Exported exported =
      exporting::export_kernel(item.program, item.name, device, options);
  const auto files = exporting::files_of(item.name, device);
  for (std::size_t n = 0; n < files.size(); ++n) folder.write(files[n].first, exported.files[n]);
  return files[1].first;
}

void BatchTest::build(const std::vector<Case>& cases, const Platform& platform) {
  std::string files;
  std::string headers;
  std::string callers;
  std::string choices;
  for (const Case& item : cases) {
    SCOPED_TRACE(item.name + "\n" + to_string(item.program));
    files += " " + export_case(item, platform);
    headers += fmt::format("#include \"{}.h\"\n", item.name);
    callers += caller_of(item);
    choices +=
        fmt::format("  if (strcmp(words[count - 1], \"{0}\") == 0) call_{0}();\n", item.name);
    for (int n = 0; const Buffer input : item.inputs) {
      folder.write(fmt::format("{}.in{}", item.name, n++),
                   {static_cast<const char*>(input.data()), bytes_of(input)});
    }
  }
  folder.write("batch.c", fmt::format(R"(#include <string.h>
{}#include "driver.h"
static const kiln_options options = {{.threads = 2}};
{}int main(int count, char** words) {{
{}  return 0;
}}
)",
                                      headers, callers, choices));
  output_of(fmt::format("{} -I'" KILN_SOURCE_DIR "/tests/export' -o batch batch.c{} {}",
                        platform.compiler, files, platform.libraries));
}

void BatchTest::expect_right_answers(const std::vector<Case>& cases, const Platform& platform) {
  build(cases, platform);
  std::int64_t checked = 0;
  for (const Case& item : cases) {
    const auto program = ir::ir_of(item.program);
    SCOPED_TRACE(fmt::format("{} with {}\n{}", item.name,
                             runtime::to_text(runtime::named_sizes(*program, item.sizes)),
                             to_string(item.program)));
    const Outcome outcome = shell(platform.runner + " ./batch " + item.name);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    if (outcome.status != 0) continue;
    const std::vector<Buffer> inputs(item.inputs.begin(), item.inputs.end());
    ir::Interpreter reference(*program, item.sizes, inputs);
    for (int n = 0; n < std::ssize(program->outputs); ++n) {
      Array array = output_array(item, *program, program->outputs[n]);
      const Buffer actual = array;
      const std::string bytes = folder.read(fmt::format("{}.out{}", item.name, n));
      ASSERT_EQ(bytes.size(), bytes_of(actual));
      std::ranges::copy(bytes, static_cast<char*>(actual.data()));
      const ir::Comparison comparison = compare(reference, n, actual, {.work = 5'000'000});
      EXPECT_EQ(comparison.mismatch, "");
      checked += comparison.checked;
    }
  }
  EXPECT_GT(checked, std::ssize(cases));
}

bool BatchTest::has_tools(const std::vector<std::string>& tools) {
  return std::ranges::all_of(tools, [&](const std::string& tool) {
    const bool found = shell("command -v " + tool).status == 0;
    EXPECT_TRUE(found || std::getenv("CI") == nullptr)
        << tool << " is missing, and CI skips no test";
    return found;
  });
}

std::string BatchTest::output_of(const std::string& command) {
  const Outcome outcome = shell(command);
  EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.out << outcome.err;
  return outcome.out;
}

}  // namespace kiln::testing
