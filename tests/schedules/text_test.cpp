// The Schedule value and its text form.
#include <gmock/gmock.h>
#include <kiln/error.h>
#include <kiln/schedule.h>
#include <kiln/tensor.h>

#include "dsl/syntax/ast.h"
#include "schedules/directives.h"
#include "tests/common/thrown.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;
using testing::thrown;

constexpr ErrorCode kSchedule = ErrorCode::schedule;
constexpr ErrorCode kSyntax = ErrorCode::syntax;

TEST(ScheduleText, EveryVerbIsSpelledAsInCppAndParsesBack) {
  const Index i("i", 8);
  const Index k("k", 8);
  const Tensor h("H");
  const Tensor w("W");
  Schedule s;
  s[h].block(i, 96).block("j", 1024, 256).block(k, one_of(128, whole)).tile(i, one_of({6, 4}));
  s[h].order("j", k, i).parallel(i, "j").vectorize("j").unroll(k, 4).fuse_into("Y");
  s[h].stage(w, {.at = k, .level = 0, .along = i}).stage(w).stage_once("X", {.along = 1});
  s["S"].in_memory().block(0, whole).split(1, 8).serial().scalar().read_in_place("X");
  s["P"].fuse_into(h, {.at = k, .level = 1});
  s["E"].inlined();

  const std::string text = R"(kiln schedule 1
H.fuse_into(Y).block(i, 96).block(j, 1024, 256).block(k, one_of(128, whole)).tile(i, one_of(6, 4))
  .order(j, k, i).parallel(i, j).vectorize(j).unroll(k, 4).stage(W, at=k, level=0, along=i).stage(W)
  .stage_once(X, along=1)
S.in_memory().split(1, 8).block(0, whole).serial().scalar().read_in_place(X)
P.fuse_into(H, at=k, level=1)
E.inlined()
)";
  EXPECT_EQ(to_string(s), text);
  EXPECT_EQ(to_string(parse_schedule(text)), text);
  EXPECT_EQ(parse_schedule(text), s);
}

TEST(ScheduleText, NumberedStagesRoundTrip) {
  const std::string text = "kiln schedule 1\n%7.fuse_into(%9, at=0).stage(%0, along=2)\n";
  const schedules::Directives parsed = schedules::parse_directives(text, "s");
  ASSERT_EQ(parsed.stages.size(), 1);
  EXPECT_EQ(parsed.stages[0].stage.number, 7);
  EXPECT_EQ(parsed.stages[0].place, "s:2:1");
  EXPECT_EQ(schedules::to_text(parsed), text);
}

TEST(ScheduleText, ReadsTextAsPeopleSaveIt) {
  const Schedule clean = parse_schedule("H.block(i, 8, 4).tile(i, one_of(1, 2)).order(i, j)\n");
  EXPECT_EQ(parse_schedule("\xef\xbb\xbfkiln schedule 1\r\n# größer\r\n\r\nH\r\n"
                           "\t.block(i, {8,\r\n 4})  # blocks\r\n"
                           "H.order({i, j}).tile(i, one_of({1, 2, 1}))"),
            clean);
  EXPECT_TRUE(parse_schedule("").empty());
  EXPECT_FALSE(clean.empty());
}

TEST(ScheduleText, NoWordIsReserved) {
  const std::string text = "kiln schedule 1\nkiln.block(whole, whole).stage(at, at=level)\n";
  EXPECT_EQ(to_string(parse_schedule(text)), text);
  EXPECT_EQ(to_string(parse_schedule(text.substr(text.find('\n')))), text);
}

TEST(ScheduleText, ErrorsNameThePlaceAndTheWayOut) {
  struct Case {
    const char* text;
    const char* error;
    ErrorCode code = kSyntax;
  };
  const Case cases[] = {
      {"kiln schedule 3\n", "s:1:15: the schedule is of version 3, but this Kiln reads 1 to 2"},
      {"part x12\n",
       "s:1:6: 'x12' is not the name of a part, which is p and the start of its fingerprint"},
      {"H.blok(i, 4)", "s:1:3: 'blok' is not a verb; the verbs are block, tile, order"},
      {"H", "s:1:2: expected '.' and a verb, found the end of the line"},
      {".serial()", "s:1:1: expected a tensor's name, found '.'"},
      {"H.block(i)", "s:1:10: expected ',', found ')'"},
      {"H.block(i, 0)", "not 0; to leave an axis uncut, say 'whole'", kSchedule},
      {"H.block(i, -4)", "s:1:12: expected a positive whole number, found '-'"},
      {"H.block(i, 2.5)", "s:1:12: expected a positive whole number, found '2.5'"},
      {"H.tile(i, 2199023255552)", "s:1:11: a number in a schedule must be from 1 to", kSchedule},
      {"H.tile(i, one_of())", "s:1:18: expected a positive whole number"},
      {"H.serial()\n .tile(i, whole)", "s:2:3: H.tile: only a block can be whole", kSchedule},
      {"H.order(i, j, i)", "s:1:1: H.order: axis i is listed twice", kSchedule},
      {"H.vectorize(i, j)", "s:1:14: expected ')', found ','"},
      {"H.stage(W, level=1)", "H.stage: 'level' picks one of an axis's loops, so it needs 'at'",
       kSchedule},
      {"H.stage(W, at=k, at=j)", "s:1:18: unexpected 'at': stage takes at most one each of at="},
      {"H.stage_once(W, at=k)", "unexpected 'at': stage_once takes at most one each of along="},
      {"%4294967296.serial()", "s:1:2: 4294967296 is too large"},
      {"H.serial() Y.serial()", "s:1:12: expected the end of the line, found 'Y'"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT(thrown(each.code, [&] { parse_schedule(each.text, "s"); }), HasSubstr(each.error));
  }
}

TEST(Schedule, MistakesInCppNameTheLineAndChangeNothing) {
  Schedule s;
  const std::string line = "text_test.cpp:" + std::to_string(__LINE__ + 1);
  EXPECT_THAT(thrown(kSchedule, [&] { s["H"].unroll("k", whole); }), HasSubstr(line));
  EXPECT_THAT(thrown(kSchedule, [&] { s["H"].block("k", 0); }), HasSubstr("text_test.cpp"));
  EXPECT_THAT(thrown(kSchedule, [&] { s["H"].vectorize(-1); }), HasSubstr("a position from 0 up"));
  EXPECT_THAT(thrown(kSchedule, [&] { s["H"].vectorize("a b"); }),
              HasSubstr("'a b' cannot be the name"));
  EXPECT_THAT(thrown(kSchedule, [&] { s["H)"].serial(); }), HasSubstr("'H)' cannot be the name"));
  EXPECT_THAT(thrown(kSchedule, [&] { one_of({}); }), HasSubstr("one_of needs at least one value"));
  EXPECT_TRUE(schedules::directives_of(s).stages.empty());
}

TEST(Schedule, SayingAVerbAgainReplacesIt) {
  Schedule s;
  s["H"].block("i", 4).block("j", 2).parallel("i").inlined().stage("W", {.at = "i"});
  s["H"].block("i", 8).serial().in_memory().read_in_place("W");
  EXPECT_EQ(s, parse_schedule("H.in_memory().block(i, 8).block(j, 2).serial().read_in_place(W)"));
}

TEST(Schedule, CopiesAreIndependent) {
  Schedule original;
  StageSchedule stage = original["H"].serial();
  const Schedule copy = original;
  stage.scalar();
  EXPECT_EQ(copy, parse_schedule("H.serial()"));
  EXPECT_EQ(original, parse_schedule("H.serial().scalar()"));
}

TEST(Schedule, EquallyNamedTensorsStayApart) {
  const Tensor first("T");
  const Tensor second("T");
  Schedule s;
  s[first].serial();
  s[second].scalar();
  const schedules::Directives said = schedules::directives_of(s);
  ASSERT_EQ(said.stages.size(), 2);
  EXPECT_EQ(said.stages[1].stage.identity, ast::Handles::of(second)->identity);
}

}  // namespace
}  // namespace kiln
