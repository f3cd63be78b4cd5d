#include "tuner/search/search.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "support/fail.h"
#include "support/log.h"
#include "tuner/search/final.h"

namespace kiln::tuner {
namespace {

/// One within this ratio of the best may reach the final.
constexpr double kClose = 1.04;
/// The space counts as exhausted when this many proposals in a row are nothing new.
constexpr int kMostRepeats = 400;
constexpr Seconds kFirstRace = std::chrono::milliseconds(30);

class Search {
 public:
  Search(const Space& space, Strategy& strategy, Lab& lab, const SearchOptions& options)
      : space_(space),
        strategy_(strategy),
        lab_(lab),
        options_(options),
        timetable_(lab, options.start, options.budget),
        journal_(space, options),
        hints_(options.hints.begin(), options.hints.end()) {}

  SearchResult run() && {
    lab_.watch([this] { return journal_.is_interrupted(); });
    try {
      open();
    } catch (const Failure& failure) {
      if (failure.outcome() == Outcome::unfinished) return conclusion(nullptr);
      if (failure.code() == ErrorCode::internal) {
        fail(failure.code(),
             "the default schedule failed: {}. This is Kiln's fault; please report it",
             failure.what());
      }
      fail(failure.code(), "the default schedule cannot be tried: {}", failure.what());
    }
    while (has_time()) {
      if (!ready_.empty()) {
        judge();
        continue;
      }
      propose();
      if (compiling_.empty()) break;
      for (Compiled& compiled : lab_.collect(timetable_.compile_limit())) receive(compiled);
    }
    if (journal_.is_interrupted()) return conclusion(nullptr);
    return conclusion(hold_final(field_, lab_, timetable_, journal_));
  }

 private:
  bool has_time() {
    return !journal_.is_interrupted() && !journal_.is_stopped() && timetable_.has_time();
  }

  /// `winner` is the final's, if there was one.
  SearchResult conclusion(const Candidate* winner) {
    const Candidate& best = field_.leader.verified ? field_.leader : field_.standard;
    SearchResult result =
        std::move(journal_).close(winner != nullptr ? *winner : best, field_.default_seconds);
    result.had_final = winner != nullptr;
    if (result.had_final && field_.rival) {
      result.rival_seconds = field_.rival->pace * field_.default_seconds;
    }
    return result;
  }

  /// Waits for the compile of one that the search cannot do without.
  std::vector<Compiled> await(Limit limit) {
    std::vector<Compiled> compiled = lab_.collect(limit);
    if (compiled.empty()) throw Failure(Outcome::unfinished, "it was not compiled in time");
    return compiled;
  }

  /// Does all that a final needs, even if that takes longer than a short budget.
  void open() {
    Candidate& standard = field_.standard;
    standard = {.plan = space_.plan({}), .pace = 1, .verified = true};
    const Seconds start = lab_.now();
    lab_.submit(tickets_++, standard.text);
    Compiled compiled = await(timetable_.default_compile_limit()).at(0);
    if (compiled.failure) throw Failure(*compiled.failure);
    standard.object = std::move(compiled.object);
    const Seconds compiling = lab_.now() - start;
    timetable_.set_scale(compiling, {}, {});
    field_.leader = standard;
    tried_[standard.text] = Outcome::leader;
    paces_[code_of(standard.object)] = 1;
    strategy_.observe({}, standard.plan.knobs, 1);

    invite_guests(recall());
    // These compile while the data is made.
    propose();
    time_default(compiling);
    journal_.open(standard, field_.default_seconds, timetable_.elapsed());
    while (!guests_.empty()) {
      for (Compiled& one : await({.patience = timetable_.compile_limit().patience})) {
        receive(one);
      }
    }
  }

  void time_default(Seconds compiling) {
    const Seconds start = lab_.now();
    Seconds turn = lab_.adopt(field_.standard.object, timetable_.default_run_limit());
    const Seconds adopted = lab_.now();
    double seconds = turn.count();
    if (turn < 3 * kLongCall) {
      seconds = lab_.race({field_.standard.object}, {kFirstRace}, {}).at(0);
      // A turn can take far longer than its call, as with cold caches or a simulated device.
      turn = std::max({Seconds(seconds), lab_.now() - adopted - kFirstRace, kTurn});
    }
    field_.default_seconds = seconds;
    timetable_.set_scale(compiling, adopted - start, turn);
    log_step(fmt::format("the default took {:.3f} s to compile and {:.3f} s to check",
                         compiling.count(), (adopted - start).count()));
  }

  /// Takes in the history, and returns the best of its leaders.
  std::optional<Candidate> recall() {
    const cache::Trial* leader = nullptr;
    for (const cache::Trial& trial : options_.history) {
      if (!tried_.emplace(trial.schedule, trial.outcome).second) continue;
      const bool sound = trial.outcome != Outcome::unconfirmed;
      const double pace = sound ? trial.seconds / options_.history.front().seconds : 0;
      paces_.emplace(trial.code, pace);
      if (!trial.choices.empty()) strategy_.observe(trial.choices, {}, pace);
      const bool is_faster = leader == nullptr || trial.seconds < leader->seconds;
      if (trial.outcome == Outcome::leader && is_faster) leader = &trial;
    }
    if (leader == nullptr) return std::nullopt;
    leader_code_ = leader->code;
    return Candidate{.plan = space_.replan(leader->schedule),
                     .choices = leader->choices,
                     .pace = paces_.at(leader->code)};
  }

  /// Those that come from outside this run, and are compiled for the final and not for a trial.
  void invite_guests(std::optional<Candidate> leader) {
    if (leader) guests_[submit(std::move(*leader))] = &Search::seat_leader;
    if (options_.rival) guests_[submit({*options_.rival})] = &Search::seat_rival;
    if (!options_.holder) return;
    Candidate holder{*options_.holder};
    const auto earlier = tried_.find(holder.text);
    if (holder.text == field_.standard.text) return;
    if (earlier != tried_.end() && is_fault(earlier->second)) return;
    // Another Kiln's knobs, or those of other sizes, may not lead to it.
    const std::optional<Candidate> chosen = candidate_for(options_.holder_choices);
    if (chosen && chosen->text == holder.text) {
      holder = *chosen;
    } else {
      hints_.push_front(options_.holder_choices);
    }
    holder_is_new_ = tried_.emplace(holder.text, Outcome::timed).second;
    guests_[submit(std::move(holder))] = &Search::seat_holder;
  }

  void seat_leader(Candidate leader) {
    // It was other code whose answer was checked, if compiling it again gave other bytes.
    leader.verified = code_of(leader.object) == leader_code_;
    field_.leader = std::move(leader);
    timetable_.expect_final(field_.leader.pace);
  }

  void seat_rival(Candidate rival) {
    field_.rival = std::move(rival);
    timetable_.expect_final(field_.leader.pace);
  }

  void seat_holder(Candidate holder) {
    if (holder_is_new_) ready_.push_front(holder);
    field_.holder = std::move(holder);
    timetable_.expect_final(field_.leader.pace);
  }

  /// Keeps every compiler busy, with as few candidates as that takes: each was proposed without
  /// knowing how those before it would do.
  void propose() {
    while (std::ssize(compiling_) < lab_.compilers() && repeats_ < kMostRepeats && has_time()) {
      std::optional<Choices> choices = hints_.empty() ? strategy_.next() : hints_.front();
      if (!hints_.empty()) hints_.pop_front();
      std::optional<Candidate> candidate = choices ? candidate_for(*choices) : std::nullopt;
      ++repeats_;
      if (!candidate || !tried_.emplace(candidate->text, Outcome::timed).second) continue;
      repeats_ = 0;
      submit(std::move(*candidate));
    }
  }

  /// With only those of the choices that took effect. Nothing if they cannot be planned.
  std::optional<Candidate> candidate_for(const Choices& choices) {
    try {
      Candidate candidate{space_.plan(choices)};
      for (const Knob& knob : candidate.plan.knobs) {
        const auto choice = choices.find(knob.name);
        if (choice != choices.end() && choice->second == knob.chosen)
          candidate.choices.insert(*choice);
      }
      return candidate;
    } catch (const std::exception& error) {
      const Failure failure = Failure::from(error);
      journal_.add_failure(
          field_.leader.plan,
          {failure.outcome(), fmt::format("while planning a change to it, {}", failure.what())});
      return std::nullopt;
    }
  }

  int submit(Candidate candidate) {
    lab_.submit(tickets_, candidate.text);
    compiling_.emplace(tickets_, std::move(candidate));
    return tickets_++;
  }

  void receive(Compiled& compiled) {
    Candidate candidate = std::move(compiling_.extract(compiled.ticket).mapped());
    candidate.object = std::move(compiled.object);
    const auto guest = guests_.extract(compiled.ticket);
    if (!compiled.failure && guest) {
      (this->*guest.mapped())(std::move(candidate));
    } else if (!compiled.failure) {
      ready_.push_back(std::move(candidate));
    } else if (guest) {
      // Without it, a final could give away an earlier winner's place.
      if (compiled.failure->outcome() == Outcome::unfinished) throw Failure(*compiled.failure);
      journal_.add_failure(candidate.plan, *compiled.failure);
    } else if (compiled.failure->outcome() != Outcome::unfinished) {
      conclude(std::move(candidate), {compiled.failure->outcome(), 0, compiled.failure->what()});
    }
  }

  void judge() {
    std::vector<Candidate> round;
    while (!ready_.empty() && std::ssize(round) < lab_.benches()) {
      Candidate candidate = std::move(ready_.front());
      ready_.pop_front();
      const auto [twin, is_new] = paces_.emplace(code_of(candidate.object), 0);
      candidate.pace = twin->second;
      if (is_new) {
        round.push_back(std::move(candidate));
      } else {
        conclude(std::move(candidate), {Outcome::duplicate});
      }
    }

    // The leader may change before the last verdict is in.
    const Candidate leader = field_.leader;
    std::vector<Bout> bouts;
    for (const Candidate& candidate : round) {
      bouts.push_back({leader.object, leader.pace * field_.default_seconds, candidate.object,
                       timetable_.bout_limit()});
    }
    const Seconds start = lab_.now();
    lab_.judge(bouts, [&](std::size_t place, Verdict verdict) {
      const Seconds time = lab_.now() - start;
      // One that was only too late is left for the next run.
      const bool is_late = journal_.is_interrupted() || !timetable_.is_slow(time);
      if (verdict.outcome == Outcome::unfinished && is_late) return;
      timetable_.note_bout(time, verdict.checking);
      Candidate candidate = round[place];
      candidate.pace = verdict.ratio * leader.pace;
      candidate.verified = verdict.outcome == Outcome::leader;
      if (candidate.verified && candidate.pace >= kBetter * field_.leader.pace) {
        verdict.outcome = Outcome::timed;
      }
      conclude(std::move(candidate), verdict);
    });
  }

  void conclude(Candidate candidate, const Verdict& verdict) {
    journal_.add_trial(candidate, verdict, timetable_.elapsed());
    const double pace = verdict.outcome == Outcome::unconfirmed ? 0 : candidate.pace;
    if (!candidate.choices.empty())
      strategy_.observe(candidate.choices, candidate.plan.knobs, pace);
    // What was learnt may open new steps.
    repeats_ = 0;
    if (verdict.outcome == Outcome::duplicate) return;
    paces_[code_of(candidate.object)] = pace;
    if (field_.holder && field_.holder->text == candidate.text) {
      field_.holder = pace > 0 ? std::optional(candidate) : std::nullopt;
    }
    if (pace == 0 || pace > kClose * field_.leader.pace) return;

    if (verdict.outcome == Outcome::leader) std::swap(candidate, field_.leader);
    field_.contenders.push_back(std::move(candidate));
    timetable_.expect_final(field_.leader.pace);
  }

  const Space& space_;
  Strategy& strategy_;
  Lab& lab_;
  const SearchOptions& options_;
  Timetable timetable_;
  Journal journal_;
  Field field_;

  /// A candidate goes through these in order. Those being compiled are known by their tickets.
  std::deque<Choices> hints_;
  std::map<int, Candidate> compiling_;
  std::deque<Candidate> ready_;
  int tickets_ = 0;
  std::map<int, void (Search::*)(Candidate)> guests_;
  std::uint64_t leader_code_ = 0;
  bool holder_is_new_ = false;

  /// Every schedule that was ever proposed, and the pace of every code that was ever timed.
  std::unordered_map<std::string, Outcome> tried_;
  std::unordered_map<std::uint64_t, double> paces_;
  int repeats_ = 0;
};

}  // namespace

SearchResult search(const Space& space, Strategy& strategy, Lab& lab,
                    const SearchOptions& options) {
  return Search(space, strategy, lab, options).run();
}

}  // namespace kiln::tuner
