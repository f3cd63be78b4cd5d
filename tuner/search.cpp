#include "tuner/search.h"

#include <algorithm>
#include <unordered_set>

#include "support/fail.h"
#include "support/log.h"
#include "tuner/moves.h"

namespace kiln::tuner {
namespace {

/// A candidate is no longer timed once it takes this many times as long as the best.
constexpr double kHopeless = 3;
/// One within this ratio of the best at a first glance is timed again, for longer.
constexpr double kPromising = 1.1;
/// One that is then within this ratio may reach the final.
constexpr double kClose = 1.03;
/// The ratio that it takes to replace the best, or the default: any less is noise.
constexpr double kBetter = 0.99;
constexpr std::size_t kFinalists = 3;
/// The space counts as exhausted when this many leaps in a row find nothing new.
constexpr int kMostRepeats = 200;

constexpr Seconds kShortRace = std::chrono::milliseconds(12);
constexpr Seconds kLongRace = std::chrono::milliseconds(60);
/// Calls this long average out the machine's noise by themselves.
constexpr Seconds kLongCall = std::chrono::milliseconds(100);

struct Candidate {
  Point point;
  schedules::Plan plan;
  std::string object = {};
  /// On the scale of the default's first timing, however the machine's speed has drifted since.
  double seconds = 0;
  bool verified = false;
};

class Search {
 public:
  Search(const Space& space, Lab& lab, const SearchOptions& options)
      : space_(space), lab_(lab), options_(options) {}

  SearchResult run() && {
    time_default();
    compile_rival();
    if (options_.seed) {
      consider(options_.seed_choices);
      // Another Kiln's knobs may no longer lead to its winner.
      if (has_time()) trial({default_.point, *options_.seed});
    }
    for (int repeats = 0; repeats < kMostRepeats && has_time();) {
      const bool leaping = !moves_.has_steps(best_.point);
      const std::optional<schedules::Choices> choices = moves_.next(best_.point);
      if (!choices) break;
      repeats = consider(*choices) || !leaping ? 0 : repeats + 1;
    }
    return hold_final();
  }

 private:
  void time_default() {
    default_.plan = space_({});
    default_.point.knobs = default_.plan.knobs;
    const std::string text = schedules::to_text(default_.plan.numbered);
    try {
      const Seconds start = lab_.now();
      default_.object = lab_.compile(text, kNoLimit);
      compile_time_ = lab_.now() - start;
      lab_.adopt(default_.object);
      log_step(fmt::format("the default took {:.3f} s to compile and {:.3f} s to check",
                           compile_time_.count(), (lab_.now() - start - compile_time_).count()));
      default_.seconds = lab_.race({default_.object}, {.duration = kLongRace}, kNoLimit).at(0);
      setup_time_ = lab_.now() - start;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::internal) throw;
      fail(ErrorCode::internal,
           "the default schedule failed: {}. This is Kiln's fault; please report it", error.what());
    }
    trial_time_ = compile_time_ + kShortRace + Seconds(4 * default_.seconds);
    default_.verified = true;
    best_ = default_;
    texts_.insert(text);
    objects_.insert(default_.object);
    count_trial(default_.plan);
  }

  void compile_rival() {
    if (!options_.rival) return;
    attempt(*options_.rival, [&] {
      rival_ = lab_.compile(schedules::to_text(options_.rival->numbered), hang_limit());
    });
  }

  /// Returns whether the choices led to a schedule that is new.
  bool consider(const schedules::Choices& choices) {
    if (!has_time()) return false;
    std::optional<schedules::Plan> plan;
    attempt(best_.plan, [&] { plan = space_(choices); });
    return plan && trial({{choices, plan->knobs}, *plan});
  }

  bool trial(Candidate candidate) {
    const std::string text = schedules::to_text(candidate.plan.numbered);
    if (!texts_.insert(text).second) return false;
    const Seconds start = lab_.now();
    bool duplicate = false;
    attempt(candidate.plan, [&] {
      candidate.object = lab_.compile(text, limit());
      duplicate = !objects_.insert(candidate.object).second;
      if (!duplicate) challenge(candidate);
    });
    trial_time_ += (std::min(lab_.now() - start, 4 * trial_time_) - trial_time_) / 4;
    if (!duplicate) count_trial(candidate.plan);
    return true;
  }

  void challenge(Candidate& candidate) {
    const Seconds hopeless(kHopeless * best_.seconds);
    double ratio = 0;
    if (Seconds(best_.seconds) > kLongCall) {
      ratio = lab_.race({candidate.object}, {}, limit()).at(0) / best_.seconds;
    } else {
      // A short call's first turn is mostly cold caches and sleeping threads.
      const int rounds = Seconds(best_.seconds) < kShortRace / 2 ? 2 : 1;
      ratio = ratio_to_best(candidate, {kShortRace, rounds, hopeless});
      if (ratio < kPromising) ratio = ratio_to_best(candidate, {kLongRace, 3, hopeless});
    }
    candidate.seconds = ratio * best_.seconds;
    log_step(fmt::format("trial {} takes {:.3f} of the best's time:\n{}", result_.trials + 1, ratio,
                         schedules::to_text(candidate.plan.named)));

    if (ratio < kBetter) {
      if (!verify(candidate, limit())) return;
      best_ = candidate;
    }
    if (ratio < kClose) contenders_.push_back(candidate);
  }

  double ratio_to_best(const Candidate& candidate, const RaceOptions& race) {
    const std::vector<double> seconds = lab_.race({best_.object, candidate.object}, race, limit());
    return seconds.at(1) / seconds.at(0);
  }

  bool verify(Candidate& candidate, Seconds within) {
    candidate.verified = candidate.verified || lab_.verify(candidate.object, within);
    if (!candidate.verified) log_step("its answer could not be confirmed, so it cannot win");
    return candidate.verified;
  }

  SearchResult hold_final() {
    std::ranges::stable_sort(contenders_, {}, &Candidate::seconds);
    contenders_.resize(std::min(contenders_.size(), kFinalists));
    std::vector<std::string_view> objects = {default_.object};
    for (const Candidate& finalist : contenders_) objects.emplace_back(finalist.object);
    if (rival_) objects.emplace_back(*rival_);

    // If the final itself fails, nothing has beaten the default.
    std::vector<double> seconds;
    const Seconds left = std::max(options_.deadline - lab_.now(), Seconds());
    const Seconds duration = std::min(left, final_time()) * 0.75;
    if (objects.size() > 1) {
      const int rounds = static_cast<int>(std::clamp(left / final_round(), 1.0, 3.0));
      attempt(best_.plan,
              [&] { seconds = lab_.race(objects, {duration, rounds}, duration + hang_limit()); });
    }
    if (seconds.empty()) return finish(default_);

    default_.seconds = seconds.front();
    if (rival_) result_.rival_seconds = seconds.back();
    for (std::size_t i = 0; i < contenders_.size(); ++i) contenders_[i].seconds = seconds.at(i + 1);
    std::ranges::stable_sort(contenders_, {}, &Candidate::seconds);
    for (Candidate& finalist : contenders_) {
      if (finalist.seconds >= kBetter * default_.seconds) break;
      attempt(finalist.plan, [&] { verify(finalist, hang_limit()); });
      if (finalist.verified) return finish(finalist);
    }
    return finish(default_);
  }

  SearchResult finish(const Candidate& winner) {
    result_.plan = winner.plan;
    result_.choices = winner.point.choices;
    result_.object = winner.object;
    result_.default_seconds = default_.seconds;
    result_.best_seconds = winner.seconds;
    return std::move(result_);
  }

  /// Runs a step that concerns `plan`, and survives its failure.
  template <typename Step>
  void attempt(const schedules::Plan& plan, const Step& step) {
    const Seconds start = lab_.now();
    try {
      step();
    } catch (const Timeout& timeout) {
      // Being cut short by the budget is no fault.
      if (lab_.now() - start >= hang_limit()) report(plan, timeout.what());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::schedule || error.code() == ErrorCode::resource) {
        log_step(fmt::format("a candidate is skipped: {}", error.what()));
      } else {
        report(plan, error.what());
      }
    } catch (const std::logic_error& error) {
      report(plan, error.what());
    }
  }

  void report(const schedules::Plan& plan, const std::string& message) {
    const Schedule schedule = schedules::schedule_from(plan.named);
    const auto said = [&](const TuneFault& fault) {
      return fault.message == message && fault.schedule == schedule;
    };
    if (std::ranges::none_of(result_.faults, said)) result_.faults.push_back({schedule, message});
  }

  void count_trial(const schedules::Plan& plan) {
    ++result_.trials;
    if (!options_.progress || result_.stopped) return;
    result_.stopped = !options_.progress({.elapsed = lab_.now() - options_.start,
                                          .trials = result_.trials,
                                          .default_seconds = default_.seconds,
                                          .best_seconds = best_.seconds,
                                          .candidate = schedules::schedule_from(plan.named)});
  }

  [[nodiscard]] Seconds budget() const { return options_.deadline - options_.start; }

  [[nodiscard]] Seconds final_round() const {
    const std::size_t others = std::min(contenders_.size(), kFinalists) + (rival_ ? 1 : 0);
    return Seconds(default_.seconds + (static_cast<double>(others) * best_.seconds));
  }

  /// What is set aside for the final: a tenth of the budget, or more for a few rounds of long
  /// calls.
  [[nodiscard]] Seconds final_time() const {
    return std::max(std::min(budget() * 0.1, Seconds(result_.stopped ? 0.2 : 2)),
                    std::min(3 * final_round(), budget() * 0.3));
  }

  [[nodiscard]] Seconds time_left() const {
    const bool has_final = !contenders_.empty() || rival_;
    return options_.deadline - lab_.now() - (has_final ? final_time() : Seconds());
  }

  [[nodiscard]] bool has_time() const { return !result_.stopped && time_left() > trial_time_ / 2; }

  /// Far beyond anything that a merely bad schedule takes.
  [[nodiscard]] Seconds hang_limit() const {
    return Seconds(5) + (50 * compile_time_) + Seconds(200 * default_.seconds);
  }

  /// A step may pass the budget by a trial, or by what it would cost to start another worker.
  [[nodiscard]] Seconds limit() const {
    return std::min(hang_limit(),
                    std::max(time_left(), Seconds()) + std::max(setup_time_, trial_time_));
  }

  const Space& space_;
  Lab& lab_;
  const SearchOptions& options_;
  Moves moves_;

  Candidate default_;
  Candidate best_;
  /// Those that were ever the best or close to it, apart from the default.
  std::vector<Candidate> contenders_;
  std::optional<std::string> rival_;
  std::unordered_set<std::string> texts_;
  std::unordered_set<std::string> objects_;

  /// Both are the default's.
  Seconds compile_time_ = {};
  Seconds setup_time_ = {};
  /// A running mean, in which one hang does not count for much.
  Seconds trial_time_ = {};
  SearchResult result_;
};

}  // namespace

SearchResult search(const Space& space, Lab& lab, const SearchOptions& options) {
  return Search(space, lab, options).run();
}

}  // namespace kiln::tuner
