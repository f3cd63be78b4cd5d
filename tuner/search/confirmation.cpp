#include "tuner/search/confirmation.h"

#include <algorithm>

#include "support/log.h"

namespace kiln::tuner {
namespace {

WholeCode code_of(const Selection& selection) {
  WholeCode code;
  for (const Candidate& candidate : selection) code.parts.emplace_back(candidate.object);
  return code;
}

std::vector<WholeCode> distinct(const std::vector<WholeCode>& all) {
  std::vector<WholeCode> codes;
  for (const WholeCode& code : all) {
    if (std::ranges::count(codes, code) == 0) codes.push_back(code);
  }
  return codes;
}

}  // namespace

// Preparing the whole is making its weights and packing them, in about equal parts.
Confirmation::Confirmation(Measurer& measurer, Selection defaults, std::string one_kernel,
                           Seconds prepare_time, double default_seconds)
    : measurer_(measurer),
      defaults_(std::move(defaults)),
      one_kernel_(std::move(one_kernel)),
      bind_time_(prepare_time / 2),
      sample_time_(std::max(Seconds(default_seconds), kSampleTime)) {}

Seconds Confirmation::cost(int versions, int rounds) const {
  return versions > 1 ? versions * (bind_time_ + (rounds * sample_time_)) : Seconds();
}

std::vector<WholeCode> Confirmation::contenders(const Selection& in_use,
                                                const Selection& challenger) const {
  return {code_of(defaults_),
          keeps_one_kernel() ? WholeCode{.one_kernel = one_kernel_}
                             : code_of(winner_ ? *winner_ : in_use),
          code_of(challenger)};
}

int Confirmation::versions(const Selection& in_use, const Selection& challenger) const {
  return static_cast<int>(distinct(contenders(in_use, challenger)).size());
}

void Confirmation::run(const Selection& in_use, const Selection& challenger, Seconds duration) {
  const std::vector<WholeCode> all = contenders(in_use, challenger);
  const std::vector<WholeCode> codes = distinct(all);
  if (codes.size() == 1) {
    winner_ = challenger;
    return;
  }
  const int count = static_cast<int>(codes.size());
  // The last round starts within the duration, and ends after it.
  const std::vector<double> timed = measurer_.time_wholes(
      codes, {.duration = duration - (count * sample_time_), .rounds = kFewestRounds},
      {.hang = Seconds(10) + duration + (20 * cost(count, kFewestRounds))});
  const auto seconds_of = [&](const WholeCode& code) {
    return timed.at(std::ranges::find(codes, code) - codes.begin());
  };
  const double by_default = seconds_of(all[0]);
  const double before = seconds_of(all[1]);
  const double after = seconds_of(all[2]);
  log_step(
      fmt::format("the whole takes {:.4g} s by default, {:.4g} s as it is, and {:.4g} s with "
                  "the best of each part",
                  by_default, before, after));

  // Each of the challenger's parts has shown its gain already, so any gain of the whole will do.
  if (after < std::min(by_default, before)) {
    one_kernel_.clear();
    winner_ = challenger;
    times_ = {by_default, after};
  } else if (by_default < kFasterRatio * before) {
    one_kernel_.clear();
    winner_ = defaults_;
    times_ = {by_default, by_default};
  } else {
    if (!winner_) winner_ = keeps_one_kernel() ? defaults_ : in_use;
    times_ = {by_default, std::min(before, by_default)};
  }
}

}  // namespace kiln::tuner
