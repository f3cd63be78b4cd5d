// The ranks of a job, and messages between them. kiln-mpi fills it in from MPI's communicator, so
// that the library need not link MPI.
#pragma once

#include <functional>
#include <string>

namespace kiln::tuner {

struct Communicator {
  int rank = 0;
  int size = 1;
  /// The lowest rank on this one's host, how many ranks are there, and this one's index among them.
  int host = 0;
  int host_size = 1;
  int host_rank = 0;

  /// Messages between two ranks keep their order. A failure ends the job.
  std::function<void(int rank, const std::string& bytes)> send;
  /// It must sleep while it waits, or it would take a core from a timing.
  std::function<std::string(int rank)> receive;
};

}  // namespace kiln::tuner
