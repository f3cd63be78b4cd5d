#include "tuner/distributed/job.h"

#include "tuner/distributed/distributed_measurer.h"
#include "tuner/distributed/remote_runner.h"

namespace kiln::tuner {

int run_distributed(const Communicator& communicator,
                    const std::function<int(const MeasurerFactory&)>& run_rank_zero,
                    const Interrupted& interrupted) {
  if (communicator.rank != 0) {
    RemoteRunner runner(communicator);
    runner.watch(interrupted);
    runner.serve();
    return 0;
  }
  const int status = run_rank_zero([&](const Task& task, Device device) {
    return std::make_unique<DistributedMeasurer>(communicator, task, device);
  });
  for (int rank = 1; rank < communicator.size; ++rank) {
    communicator.send(rank, Message::of(RemoteCommand::quit).bytes());
  }
  return status;
}

}  // namespace kiln::tuner
