#include "runtime/cuda/workspaces.h"

#include <algorithm>

#include "runtime/cuda/allocator.h"
#include "support/fail.h"

namespace kiln::cuda {

Workspaces::Piece& Workspaces::take(Stream stream) {
  if (is_capturing(stream)) {
    fail(ErrorCode::argument,
         "a call that is captured in a graph needs a workspace of the caller's own, since Kiln "
         "would not know when the graph uses it");
  }
  const std::scoped_lock lock(mutex_);
  auto piece = std::ranges::find_if(
      pieces_, [&](const Piece& each) { return !each.taken && each.stream == stream; });
  if (piece == pieces_.end()) {
    piece = std::ranges::find_if(pieces_, [](const Piece& each) {
      return !each.taken && driver().query_event.unless(Status::not_ready, each.done.get());
    });
  }
  if (piece == pieces_.end())
    piece = pieces_.insert(piece, {make_event(gpu_, kEventWithoutTiming)});
  piece->stream = stream;
  piece->taken = true;
  return *piece;
}

std::byte* Workspaces::prepare(Piece& piece, std::size_t bytes) const {
  if (piece.memory && piece.bytes >= bytes) {
    // An equal handle need not be the same stream: it may be another thread's own, or a new stream
    // in the place of one that was destroyed with work still queued.
    driver().stream_waits_for_event(piece.stream, piece.done.get(), 0);
  } else {
    // Growing calls the driver, which is slow, and sizes often creep up from call to call.
    piece.bytes = piece.memory ? bytes + (bytes / 4) : bytes;
    piece.memory.reset();
    piece.memory = allocate(gpu_, piece.bytes);
  }
  return static_cast<std::byte*>(piece.memory.get());
}

void Workspaces::give_back(Piece& piece) {
  // If this fails, nothing tells when the piece is free, so it stays taken.
  driver().record_event(piece.done.get(), piece.stream);
  const std::scoped_lock lock(mutex_);
  piece.taken = false;
}

}  // namespace kiln::cuda
