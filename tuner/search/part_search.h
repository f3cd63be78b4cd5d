// The search of one part, in steps, so that the parts of a program can take turns.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "tuner/search/allocation.h"
#include "tuner/search/final_comparison.h"
#include "tuner/search/stop_signal.h"

namespace kiln::tuner {

/// What the parts of one search have in common.
struct SharedSearch {
  Measurer& measurer;
  StopSignal stop;
  /// Called after each trial.
  std::function<void(int part, const Candidate&)> on_trial;
  /// The time up to this has been charged to one part or another.
  Seconds charged = {};
  /// The part whose candidate each ticket is, until that has been compiled.
  std::map<int, int> owners = {};
  int tickets = 0;

  /// Returns the ticket.
  int submit(int part, const std::string& schedule) {
    measurer.submit(tickets, part, schedule);
    owners[tickets] = part;
    return tickets++;
  }
};

class PartSearch {
 public:
  /// `part` and `shared` must outlive it.
  PartSearch(int number, const SearchPart& part, SharedSearch& shared, TimeBudget budget);
  PartSearch(const PartSearch&) = delete;
  PartSearch& operator=(const PartSearch&) = delete;

  /// The start, in this order. Compiled code comes through receive(). They throw Failure.
  void submit_default();
  void submit_finalists();
  void time_default();
  [[nodiscard]] bool awaits_finalists() const { return !finalists_.empty(); }

  /// Whether another of its trials would fit.
  bool has_time();
  /// Submits one more candidate. Returns false if it has none, for now.
  bool propose();
  void receive(CompileResult compiled);
  [[nodiscard]] bool has_ready() const { return !ready_.empty(); }
  void measure_ready();

  /// Makes the winner of a final comparison the best. An interruption leaves the best so far.
  void compare_finalists();

  /// Takes on the time that no part has been charged with yet.
  void charge();
  [[nodiscard]] Seconds spent() const { return spent_; }
  [[nodiscard]] TimeBudget& budget() { return budget_; }
  [[nodiscard]] const TimeBudget& budget() const { return budget_; }

  [[nodiscard]] const Candidate& default_candidate() const { return shortlist_.default_candidate; }
  /// The previous winner, if compile() would use that and it has not failed, or else the default.
  [[nodiscard]] const Candidate& in_use() const;
  /// It is verified.
  [[nodiscard]] const Candidate& best() const;

  [[nodiscard]] Prospect prospect() const;
  [[nodiscard]] TunePart progress() const;
  [[nodiscard]] PartResult result(const Candidate& winner) const;

 private:
  using Receiver = void (PartSearch::*)(Candidate);

  std::optional<Candidate> replay_history();
  void set_default(Candidate candidate);
  void restore_incumbent(Candidate incumbent);
  void set_baseline(Candidate baseline);
  void set_previous_winner(Candidate previous_winner);
  std::optional<Candidate> candidate_for(const Choices& choices);
  int submit(Candidate candidate);
  void finish_trial(Candidate candidate, const ComparisonResult& result);
  /// What it has been charged, and what it is about to be.
  [[nodiscard]] Seconds elapsed() const;

  int number_;
  const SearchPart& part_;
  const SearchSpace& space_;
  SearchStrategy& strategy_;
  SharedSearch& shared_;
  Measurer& measurer_;
  TimeBudget budget_;
  TrialLog log_;
  Shortlist shortlist_;
  /// That of the final comparison.
  const Candidate* winner_ = nullptr;
  Seconds spent_ = {};
  Seconds compile_start_ = {};

  /// A candidate goes through these in order. Those being compiled are known by their tickets.
  std::deque<Choices> hints_;
  std::map<int, Candidate> compiling_;
  std::deque<Candidate> ready_;
  /// For the tickets of candidates that are not trials.
  std::map<int, Receiver> finalists_;
  std::uint64_t incumbent_hash_ = 0;
  bool previous_winner_is_new_ = false;

  /// Every schedule that was ever proposed, and the relative time of all code that was ever timed,
  /// by its hash.
  std::unordered_map<std::string, Outcome> tried_;
  std::unordered_map<std::uint64_t, double> relative_times_;
  int repeats_ = 0;
};

}  // namespace kiln::tuner
