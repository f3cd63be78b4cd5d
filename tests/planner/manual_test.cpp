// The listings of the manual are what the compiler prints.
#include <gmock/gmock.h>

#include <cstdlib>

#include "support/files.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

// A fenced block of a page, with the last program and schedule before it.
struct Listing {
  std::string program;
  std::string schedule;
  std::string text;
};

std::vector<Listing> listings_of(const std::string& name, std::string_view wanted_kind) {
  const std::string page = read_file(KILN_SOURCE_DIR "/docs/" + name, 1 << 20);
  std::vector<Listing> listings;
  Listing current;
  for (std::size_t fence = page.find("```"); fence != std::string::npos;) {
    const std::size_t first_line = page.find('\n', fence) + 1;
    const std::size_t end = page.find("```", first_line);
    const std::string kind = page.substr(fence + 3, first_line - fence - 4);
    current.text = page.substr(first_line, end - first_line);
    if (kind == "kiln") current.program = current.text;
    if (kind == "schedule") current.schedule = current.text;
    if (kind == wanted_kind) listings.push_back(current);
    fence = page.find("```", end + 3);
  }
  return listings;
}

TEST(Manual, ShowsTheRealLoops) {
  for (const auto& [page, least] : {std::pair{"schedules.md", 10}, {"architecture.md", 1}}) {
    const std::vector<Listing> listings = listings_of(page, "loops");
    EXPECT_GE(std::ssize(listings), least) << page;
    for (const auto& [program, schedule, loops] : listings)
      EXPECT_EQ(Lowered(parse(program), schedule).text(), loops) << schedule;
  }
}

// KILN_DUMP is read once, so this needs a process of its own.
[[noreturn]] void dump_passes(const Listing& listing) {
  setenv("KILN_DUMP", "passes", 1);
  const Lowered lowered(parse(listing.program), listing.schedule);
  std::_Exit(0);
}

TEST(Manual, ShowsTheRealPasses) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::vector<Listing> listings = listings_of("architecture.md", "text");
  std::vector<::testing::Matcher<const std::string&>> shown;
  for (const Listing& listing : listings) {
    if (listing.text.starts_with("after ")) shown.push_back(::testing::HasSubstr(listing.text));
  }
  ASSERT_GE(std::ssize(shown), 6);
  shown.push_back(::testing::HasSubstr("after hoist scales: unchanged"));
  EXPECT_EXIT(dump_passes(listings.front()), ::testing::ExitedWithCode(0),
              ::testing::AllOfArray(shown));
}

}  // namespace
}  // namespace kiln::testing
