// The remote runner: it serves rank 0's requests on one rank, with a measurer for that rank's
// machine.
#pragma once

#include <cstdint>
#include <optional>

#include "tuner/distributed/communicator.h"
#include "tuner/worker/local_measurer.h"

namespace kiln::tuner {

/// A request starts with one of these, and its reply is as reply_with() makes it.
enum class RemoteCommand : std::uint8_t {
  /// (build id, kind of device, ordinal, Task) gives the hardware and the timing site as text, and
  /// how many candidates it can compile at once. Ranks at the same site cannot time at once.
  open,
  /// (Timeouts, parts, schedules) gives for each schedule true and its object, or false and its
  /// Failure.
  compile,
  /// These five are as in Measurer.
  prepare_whole,
  time_wholes,
  prepare,
  time,
  verify,
  /// The fields of a Comparison give those of a ComparisonResult.
  compare,
  close,
  /// It has no reply.
  quit,
};

/// It does no work between requests, so it cannot disturb a timing on its host.
class RemoteRunner {
 public:
  explicit RemoteRunner(const Communicator& communicator) : communicator_(communicator) {}

  Message reply_to(Message request);

  /// As in Measurer, for this search and later ones.
  void watch(const Interrupted& interrupted);

  /// Replies to rank 0 until it says to quit.
  void serve();

 private:
  Message answer(Message& request);
  Message open(Message& request);
  Message compile(Message& request);
  Message compare(Message& request);

  const Communicator& communicator_;
  std::optional<LocalMeasurer> measurer_;
  Interrupted interrupted_;
};

}  // namespace kiln::tuner
