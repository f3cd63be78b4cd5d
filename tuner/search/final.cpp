#include "tuner/search/final.h"

#include <algorithm>
#include <utility>

namespace kiln::tuner {
namespace {

/// The default, the leader, and then as many others as there is time for.
std::vector<Candidate*> entrants_of(Field& field, std::size_t finalists) {
  std::vector<Candidate*> entrants;
  const auto enter = [&](Candidate& candidate) {
    const auto same = [&](const Candidate* other) { return other->object == candidate.object; };
    if (std::ranges::none_of(entrants, same)) entrants.push_back(&candidate);
  };
  enter(field.standard);
  enter(field.leader);
  if (field.holder) enter(*field.holder);
  std::ranges::stable_sort(field.contenders, {}, &Candidate::pace);
  for (Candidate& contender : field.contenders) {
    if (entrants.size() <= finalists) enter(contender);
  }
  return entrants;
}

class Final {
 public:
  Final(Field& field, Lab& lab, const Timetable& timetable, Journal& journal)
      : field_(field), lab_(lab), timetable_(timetable), journal_(journal) {}

  const Candidate& winner() {
    std::vector<Candidate*> entrants = entrants_of(field_, timetable_.finalists());
    // Nothing tells which one failed, so the next tries are with those that are known to be sound:
    // first with the earlier winner, and then without.
    const Candidate* holder = field_.holder ? &*field_.holder : nullptr;
    while (!race(entrants)) {
      const auto is_unproven = [&](const Candidate* one) {
        return !one->verified && one != holder;
      };
      const bool had_rival = std::exchange(field_.rival, std::nullopt).has_value();
      if (std::erase_if(entrants, is_unproven) > 0 || had_rival) continue;
      holder = nullptr;
      if (std::erase_if(entrants, is_unproven) > 0) continue;
      // If they only lack room to run side by side, the leader's earlier races stand.
      return lacked_room_ && field_.leader.pace < kBetter ? field_.leader : field_.standard;
    }
    std::ranges::stable_sort(entrants, {}, &Candidate::pace);
    for (Candidate* entrant : entrants) {
      if (entrant->pace >= kBetter) break;
      if (is_right(*entrant)) return *entrant;
    }
    return field_.standard;
  }

 private:
  /// Sets the paces, and returns whether it could.
  bool race(std::vector<Candidate*> entrants) {
    if (field_.rival) entrants.push_back(&*field_.rival);
    if (entrants.size() == 1) return true;
    std::vector<std::string_view> objects;
    double paces = 0;
    for (const Candidate* entrant : entrants) {
      objects.emplace_back(entrant->object);
      paces += entrant->pace > 0 ? entrant->pace : 1;
    }
    const RaceOptions options = timetable_.final_race(paces, journal_.is_stopped());
    const Seconds patience = timetable_.bout_limit().patience * std::ssize(objects);
    try {
      const std::vector<double> seconds =
          lab_.race(objects, options, {.patience = patience + options.duration});
      field_.default_seconds = seconds.at(0);
      for (std::size_t i = 0; i < entrants.size(); ++i)
        entrants[i]->pace = seconds.at(i) / seconds[0];
      return true;
    } catch (const Failure& failure) {
      if (failure.outcome() == Outcome::unfinished) throw;
      lacked_room_ = failure.outcome() == cache::Outcome::skipped;
      journal_.add_failure(entrants.back()->plan,
                           {failure.outcome(),
                            fmt::format("in the final, it or another failed: {}", failure.what())});
      return false;
    }
  }

  bool is_right(const Candidate& candidate) {
    try {
      return candidate.verified ||
             lab_.verify(candidate.object, {.patience = timetable_.bout_limit().patience});
    } catch (const Failure& failure) {
      if (failure.outcome() == Outcome::unfinished) throw;
      Candidate failed = candidate;
      failed.pace = 0;
      journal_.add_trial(failed, {failure.outcome(), 0, failure.what()}, timetable_.elapsed());
      return false;
    }
  }

  Field& field_;
  Lab& lab_;
  const Timetable& timetable_;
  Journal& journal_;
  bool lacked_room_ = false;
};

}  // namespace

const Candidate* hold_final(Field& field, Lab& lab, const Timetable& timetable, Journal& journal) {
  try {
    return &Final(field, lab, timetable, journal).winner();
  } catch (const Failure&) {
    // The budget puts no limit on a final, so nothing else leaves one unfinished.
    return nullptr;
  }
}

}  // namespace kiln::tuner
