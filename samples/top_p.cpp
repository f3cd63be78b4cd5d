// Top-p sampling, as a language model does it for each token: of the likeliest tokens, keep as few
// as hold a share p of the probability, and draw one of those. It is all one kernel.
#include <kiln/kiln.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

int main() {
  using namespace kiln;

  constexpr int kSequences = 2000, kVocabulary = 5000, kCandidates = 50;
  constexpr double kShare = 0.9;
  const Tensor logits = input("logits", f32, {kSequences, kVocabulary});
  const Tensor seed = input("seed", i64, {});

  // top_k sorts only the few tokens that it keeps.
  const auto [best, tokens] = top_k(logits, kCandidates);
  const Tensor p = softmax(best);
  // A token stays if those before it hold less than the share.
  const Tensor totals = cumsum(where(cumsum(p) - p < kShare, p, 0));

  // A random number is a function of a seed and a counter, so each sequence draws its own.
  const Index s("s", kSequences), r("r", kCandidates);
  const Expr draw = random_uniform(f32, seed(), s) * totals(s, kCandidates - 1);
  Tensor token("token");
  token(s) = tokens(s, argmax(r, totals(s, r) > draw));
  const Kernel sample = compile(Program({logits, seed}, {token}));

  // Four likely tokens, and many that are not. The first three hold 95%, so the fourth is cut off.
  const std::vector<int> likely = {4321, 17, 999, 2500};
  const std::vector<double> chances = {0.5, 0.3, 0.15, 0.05};
  Array scores(f32, {kSequences, kVocabulary});
  for (int n = 0; float& score : scores.values<float>()) {
    const auto found = std::ranges::find(likely, n++ % kVocabulary);
    score =
        found == likely.end() ? -20 : static_cast<float>(std::log(chances[found - likely.begin()]));
  }
  const std::int64_t step = 7;
  std::vector<std::int64_t> drawn(kSequences);
  sample({scores, Buffer(&step, {})}, {drawn});

  bool right = std::ranges::count(drawn, likely.back()) == 0;
  for (std::size_t n = 0; n < likely.size(); ++n) {
    const double share = static_cast<double>(std::ranges::count(drawn, likely[n])) / kSequences;
    const double expected = n + 1 < likely.size() ? chances[n] / 0.95 : 0;
    std::printf("Token %4d: drawn %.3f of the time, where %.3f is expected\n", likely[n], share,
                expected);
    right = right && std::abs(share - expected) < 0.04;
  }
  return right ? 0 : 1;
}
