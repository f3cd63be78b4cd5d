// The accesses that one instruction makes for a warp: found, checked and counted.
#pragma once

#include "tests/simulator/machine/cluster.h"
#include "tests/simulator/status.h"

namespace simulator {

struct Address {
  Space space;
  Register base;
  Word offset;
};

class Request {
 public:
  // Each lane accesses `size` bytes, which must be aligned to that.
  Request(Warp& warp, const Address& address, Mask lanes, Use use, int size);

  // The first `length` of a lane's bytes. A store gives what it is about to write. Throws Fault.
  Bytes reach(int lane, int length, Bytes stored = {});
  Bytes reach(int lane) { return reach(lane, size_); }

  bool is_shared(int lane) const { return has(shared_lanes_, lane); }
  Word shared_offset(int lane) const { return shared_offsets_[lane]; }

  // Adds the request to the counters, and returns its bank conflicts.
  Word count();

 private:
  Bytes in_global(int lane, Word address, int length, Bytes stored);
  Bytes in_shared(int lane, Word offset, int length, Bytes stored);
  Access access(int lane, Word offset, int length, Bytes place, Bytes stored) const;
  Word count_bank_conflicts();

  [[noreturn]] void fail(Status status, int lane, const char* what, const char* space,
                         const std::string& where) const;

  Warp& warp_;
  Block& block_;
  const Address& address_;
  Use use_;
  int size_;

  Trace* trace_ = nullptr;
  Range shared_array_;
  Word global_bytes_ = 0;
  int sector_count_ = 0;
  Lanes sectors_;
  Mask shared_lanes_ = 0;
  Lanes shared_offsets_;
};

}  // namespace simulator
