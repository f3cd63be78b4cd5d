// Scratch memory on a GPU. A call returns while its kernels still use theirs, so a piece is lent
// again only to work that will run after them.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>

#include "runtime/cuda/gpu.h"

namespace kiln::cuda {

/// Holds as many pieces as there were ever streams at work at once. Safe from any thread.
class Workspaces {
 public:
  explicit Workspaces(int gpu) : gpu_(gpu) {}

  /// Calls `enqueue(memory)`, which may use the memory in whatever it queues on `stream`.
  template <typename Enqueue>
  void lend(std::size_t bytes, Stream stream, const Enqueue& enqueue) {
    const Scope scope(gpu_);
    Piece& piece = take(stream);
    try {
      enqueue(prepare(piece, bytes));
    } catch (...) {
      give_back(piece);
      throw;
    }
    give_back(piece);
  }

 private:
  struct Piece {
    /// Follows the last work that used it, which was on `stream`.
    Event done;
    Stream stream = nullptr;
    bool taken = false;
    std::shared_ptr<void> memory = {};
    std::size_t bytes = 0;
  };

  Piece& take(Stream stream);
  std::byte* prepare(Piece& piece, std::size_t bytes) const;
  void give_back(Piece& piece);

  int gpu_;
  std::mutex mutex_;
  std::list<Piece> pieces_;
};

}  // namespace kiln::cuda
