// kiln-mpi: the command line, with its searches shared among the ranks of an MPI job.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <thread>

#include "cli/program.h"
#include "cli/search.h"
#include "cli/signals.h"

namespace {

using namespace std::chrono_literals;

/// MPI counts in ints, so a message goes in pieces, of which the last is shorter.
constexpr std::size_t kPiece = std::size_t{1} << 30;

void send_to(int rank, const std::string& bytes) {
  for (std::size_t at = 0; at <= bytes.size(); at += kPiece) {
    const std::string_view piece = std::string_view(bytes).substr(at, kPiece);
    MPI_Send(piece.data(), static_cast<int>(piece.size()), MPI_BYTE, rank, 0, MPI_COMM_WORLD);
  }
}

/// Returns its size. MPI's own wait spins.
int wait_for_piece(int rank) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(rank, 0, MPI_COMM_WORLD, &arrived, &status);
    if (arrived != 0) {
      int bytes = 0;
      MPI_Get_count(&status, MPI_BYTE, &bytes);
      return bytes;
    }
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 16, 200us, 4ms));
  }
}

std::string receive_from(int rank) {
  std::string bytes;
  for (std::size_t at = 0; at == bytes.size(); at += kPiece) {
    const int count = wait_for_piece(rank);
    bytes.resize(at + count);
    MPI_Recv(&bytes[at], count, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return bytes;
}

kiln::tuner::Communicator world_communicator() {
  kiln::tuner::Communicator communicator{.send = send_to, .receive = receive_from};
  MPI_Comm_rank(MPI_COMM_WORLD, &communicator.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &communicator.size);

  MPI_Comm neighbours = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, communicator.rank, MPI_INFO_NULL,
                      &neighbours);
  MPI_Comm_rank(neighbours, &communicator.host_rank);
  MPI_Comm_size(neighbours, &communicator.host_size);
  MPI_Allreduce(&communicator.rank, &communicator.host, 1, MPI_INT, MPI_MIN, neighbours);
  MPI_Comm_free(&neighbours);
  return communicator;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int status = kiln::cli::share_searches(world_communicator(),
                                               [&] { return kiln::cli::run_program(argc, argv); });
  MPI_Finalize();
  return kiln::cli::finish(status);
}
