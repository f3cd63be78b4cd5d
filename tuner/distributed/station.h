// What each rank does for rank 0: it lends the lab of its own machine.
#pragma once

#include <cstdint>
#include <optional>

#include "tuner/distributed/world.h"
#include "tuner/measure/worker_lab.h"

namespace kiln::tuner {

/// A request starts with one of these, and its reply is as reply_with() makes it.
enum class Order : std::uint8_t {
  /// (build id, kind of device, ordinal, Assignment) gives the hardware as text, the bench as text,
  /// and how many it can compile at once. Ranks that have the same bench cannot time together.
  open,
  /// (Limit, schedules) gives for each of them true and its object, or false and its Failure.
  compile,
  /// These three are as in Lab.
  adopt,
  race,
  verify,
  /// (leader, its seconds, challenger, Limit) gives the fields of a Verdict.
  bout,
  close,
  /// It has no reply.
  quit,
};

/// Nothing of it runs between requests.
class Station {
 public:
  explicit Station(const World& world) : world_(world) {}

  Message reply_to(Message request);

  /// As in Lab, for this search and later ones.
  void watch(const Interrupted& interrupted);

  /// Replies to rank 0 until it says to quit.
  void serve();

 private:
  Message answer(Message& request);
  Message open(Message& request);
  Message compile(Message& request);
  Message bout(Message& request);

  const World& world_;
  std::optional<WorkerLab> lab_;
  Interrupted interrupted_;
};

}  // namespace kiln::tuner
