// What scripts/replay runs in each of two builds.
//
//   replay SAMPLES digests FIRST STEP   a digest of each section of cases FIRST, FIRST + STEP...
//   replay SAMPLES show NAME            the sections of one case, in full
#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdio>

#include "tests/replay/record.h"

namespace {

using kiln::testing::ReplayCase;

constexpr int kSeeds = 3500;

void print_digests(const ReplayCase& replayed) {
  for (const auto& [step, plan, text] : record(replayed)) {
    fmt::print("{}\t{}\t{}\t{:016x}\n", replayed.name, plan, step,
               XXH3_64bits(text.data(), text.size()));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool digests = words.size() == 4 && words[1] == "digests" && std::stoi(words[3]) > 0;
  if (!digests && (words.size() != 3 || words[1] != "show")) {
    fmt::print(stderr, "usage: replay SAMPLES (digests FIRST STEP | show NAME)\n");
    return 2;
  }
  const std::vector<ReplayCase> cases = kiln::testing::replay_corpus(words[0], kSeeds);
  if (digests) {
    for (std::size_t n = std::stoul(words[2]); n < cases.size(); n += std::stoul(words[3]))
      print_digests(cases[n]);
    return 0;
  }
  const auto found = std::ranges::find(cases, words[2], &ReplayCase::name);
  if (found == cases.end()) {
    fmt::print(stderr, "the corpus has no case {}\n", words[2]);
    return 2;
  }
  for (const auto& [step, plan, text] : record(*found))
    fmt::print("==== {} {}\n{}", step, plan, text);
  return 0;
} catch (const std::exception& error) {
  (void)std::fputs(error.what(), stderr);
  return 2;
}
