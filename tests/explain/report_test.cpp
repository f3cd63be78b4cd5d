// The text, the page and the command.
#include <nlohmann/json.hpp>

#include "codegen/llvm/host.h"
#include "explain/report/figures.h"
#include "explain/report/page.h"
#include "jit/records.h"
#include "targets/cpu.h"
#include "tests/common/command_line.h"
#include "tests/explain/support.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kHostile = "</title><script>alert(\"x\")</script>'&{}";
const std::string kEscaped =
    "&lt;/title&gt;&lt;script&gt;alert(&quot;x&quot;)&lt;/script&gt;&#39;&amp;{}";

TEST(Text, DescribesTheKernelThatCompileGives) {
  const CompileOptions options{.sizes = {{"N", 640}},
                               .schedule = parse_schedule("y.block(i, 64)"),
                               .cache = {.mode = CacheMode::off}};
  const Explanation explanation =
      explain(sample("cos_cos"), Device::cpu(), options, {.measure = false});
  EXPECT_EQ(explanation.schedule(), compile(sample("cos_cos"), Device::cpu(), options).schedule());
  EXPECT_THAT(explanation.source(), HasSubstr("define"));
  EXPECT_THAT(
      to_string(explanation),
      AllOf(HasSubstr("Sizes: N = 640\nWorkspace: 0 bytes\n"), HasSubstr("  computes  t, y\n"),
            HasSubstr("38.4 kop on 5.12 kB: 7.5 operations a byte"), HasSubstr("Schedule (given):"),
            HasSubstr("block(i, 64)")));
}

TEST(Json, HasWhatTheHandleHasAndMore) {
  const Explanation explanation = counted(sample("cos_cos"), "t.in_memory()", {{"N", 100}});
  const nlohmann::json object = nlohmann::json::parse(to_json(explanation));
  EXPECT_EQ(object["sizes"], nlohmann::json({{"N", 100}}));
  EXPECT_EQ(object["groups"].at(0)["why_apart"], explanation.groups().at(0).why_apart);
  EXPECT_EQ(object["groups"].at(1)["reads"], nlohmann::json({{"t", 400}}));
  EXPECT_TRUE(object["ceilings"].is_null());
}

TEST(Page, ATitleStaysText) {
  const std::string page = report::html_of(counted(sample("softmax")), kHostile + '\0');
  EXPECT_THAT(page,
              AllOf(HasSubstr("<h1>" + kEscaped + "&#xfffd;</h1>"), Not(HasSubstr("<script"))));
  for (const char* outside : {"http:", "https:", "src=", "<link", "@import"})
    EXPECT_THAT(page, Not(HasSubstr(outside)));
}

TEST(Page, NamesStayTextInEveryDrawing) {
  const std::string name = "<i>\"'&";
  Group group = {{.name = name, .tensors = {name}, .operations = 8, .bytes = 16}};
  group.reads = {{name + "a", 8}};
  group.writes = {{name, 8}};
  group.verdict = {.seconds = 2, .share = 0.5};
  group.roof = {.seconds = 1, .peak = name, .level = name};
  std::vector groups = {group, group, group};
  groups[1].reads = groups[2].reads = {{name, 8}};
  const analysis::Ceilings ceilings = {.peaks = {{name, 1e9}}, .levels = {{name, 1, 1e9, 1e9}}};
  const std::vector<analysis::TrialRecord> trials = {{0, 1e-3}, {0, 0, name}};
  for (const report::Markup& drawing : {report::fusion_graph(groups), report::history_plot(trials),
                                        report::roofline_plot(groups, ceilings)}) {
    EXPECT_THAT(drawing.source, AllOf(HasSubstr("&lt;i&gt;&quot;&#39;&amp;"), Not(HasSubstr("<i>")),
                                      Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
  }
}

TEST(Page, ShowsTheSearchThatTheCacheHolds) {
  const ScratchFolder folder;
  const CompileOptions options = {.cache = {.path = folder.path("cache.db")}};
  const auto page = [&] {
    return to_html(explain(sample("tiny_add"), Device::cpu(), options, {.measure = false}));
  };
  EXPECT_THAT(page(), HasSubstr("holds no search"));
  const jit::Request request = jit::make_request(sample("tiny_add"), Device::cpu(), options);
  for (const cache::Trial& trial :
       {cache::Trial{.schedule = "a", .seconds = 4e-3, .elapsed_seconds = 1},
        {.schedule = "b", .outcome = cache::Outcome::crashed, .elapsed_seconds = 2},
        {.schedule = "c", .seconds = 3e-3, .elapsed_seconds = 3}}) {
    ASSERT_TRUE(request.store.value().add_trial(jit::tuning_key(request), "", trial));
  }
  EXPECT_THAT(page(),
              AllOf(HasSubstr("Trials: 3, in 3 s. The default took 4 ms, and the fastest 3 ms."),
                    HasSubstr("Trial 2: crashed")));
}

class Command : public CommandLineTest {
 protected:
  const std::string tiny_add = "'" KILN_SOURCE_DIR "/samples/programs/tiny_add.kiln'";
};

TEST_F(Command, GivesGroupsAndCeilingsAsJson) {
  const nlohmann::json result = result_of("explain --threads 1 " + tiny_add);
  const nlohmann::json& group = result["groups"].at(0);
  EXPECT_EQ(group["operations"], 16);
  EXPECT_EQ(group["reads"], nlohmann::json({{"a", 64}, {"b", 64}}));
  EXPECT_EQ(group["verdict"]["bound"], "overhead");
  EXPECT_GT(result["ceilings"]["operations_per_s"]["f32"], 0);
  EXPECT_GT(result["ceilings"]["levels"]["memory"]["read_bytes_per_s"], 0);

  const nlohmann::json quiet = result_of("explain --no-measure " + tiny_add);
  EXPECT_TRUE(quiet["median_s"].is_null() && quiet["groups"].at(0)["verdict"].is_null());
  EXPECT_THAT(kiln("explain --no-measure " + tiny_add).out, Not(HasSubstr("Loops:")));
  EXPECT_THAT(kiln("explain --no-measure --loops " + tiny_add).out, HasSubstr("Loops:"));
}

TEST_F(Command, JudgesProductsOfBytesByTheInstructionsThatTheyUse) {
  const nlohmann::json result =
      result_of("explain '" KILN_SOURCE_DIR "/samples/programs/matmul_int8.kiln'");
  EXPECT_EQ(result["groups"].at(0)["verdict"]["peak"],
            cpu::find_target("host").isa != cpu::Isa::neon ? "i8 products" : "i32");
}

TEST_F(Command, PlotsTheSearchThatTuneMade) {
  const int trials = result_of("tune --budget 0.3s " + tiny_add)["trials"];
  ASSERT_GT(trials, 0);
  ASSERT_EQ(kiln("explain --no-measure --html page.html " + tiny_add).status, 0);
  EXPECT_THAT(folder.read("page.html"), AllOf(HasSubstr("tuned schedule"), HasSubstr("Trial 1: ")));
}

TEST_F(Command, WritesAPageWholeOrNotAtAll) {
  const std::string path = "'<img src=x onerror=\"a\">.kiln'";
  ASSERT_EQ(shell("cp " + tiny_add + " " + path).status, 0);
  ASSERT_EQ(kiln("explain --no-measure --html page.html " + path).status, 0);
  EXPECT_THAT(
      folder.read("page.html"),
      AllOf(HasSubstr("&lt;img src=x onerror=&quot;a&quot;&gt;.kiln"), Not(HasSubstr("<img"))));
  EXPECT_THAT(failure(1, "explain --html no/page.html " + tiny_add), HasSubstr("no/page.html"));
  EXPECT_THAT(failure(1, "explain --html other.html --size Q=1 " + tiny_add), HasSubstr("Q"));
}

}  // namespace
}  // namespace kiln::testing
