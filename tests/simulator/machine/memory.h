// The address spaces, and the allocations of global memory.
#pragma once

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "tests/simulator/machine/lanes.h"

namespace simulator {

enum class Space { kGeneric, kGlobal, kShared, kLocal, kParameter };

// Where each space lies among generic addresses. No host can map these, so a device pointer that is
// dereferenced there crashes, as it would with a real GPU.
constexpr int kWindowShift = 52;
constexpr Word window(Space space) { return static_cast<Word>(space) << kWindowShift; }

struct Bytes {
  uint8_t* data = nullptr;
  uint8_t* poison = nullptr;

  Bytes operator+(Word offset) const { return {data + offset, poison + offset}; }

  void copy_from(Bytes from, size_t size) const {
    std::memmove(data, from.data, size);
    std::memmove(poison, from.poison, size);
  }
};

// 1, 2, 4 or 8 bytes, on a little-endian host.
inline Word read_word(const uint8_t* from, int size) {
  const auto read = [=](auto value) -> Word {
    std::memcpy(&value, from, sizeof value);
    return value;
  };
  return size == 4   ? read(uint32_t{})
         : size == 2 ? read(uint16_t{})
         : size == 8 ? read(Word{})
                     : *from;
}

class Storage {
 public:
  // All of it becomes poison. The bytes are NaNs in every format, should the host read them.
  void reset(size_t size) {
    data_.assign(size, 0xff);
    poison_.assign(size, 0xff);
  }
  Bytes bytes() { return {data_.data(), poison_.data()}; }

 private:
  std::vector<uint8_t> data_;
  std::vector<uint8_t> poison_;
};

struct Range {
  Word start = 0;
  Word size = 0;

  bool holds(Word address, Word count) const {
    return address - start < size && count <= size - (address - start);
  }
};

struct Allocation : Range {
  Storage storage;
  bool on_host = false;  // Pinned memory, whose address is that of its storage.
  Bytes bytes;
};

class GlobalMemory {
 public:
  static constexpr Word kCapacity = Word{4} << 30;

  // Throws Fault. A device address is never used twice, so a stale one always faults.
  Allocation& allocate(Word size, bool on_host = false);
  void free(const Allocation& allocation);
  void free_all();
  Word used() const { return used_; }

  // The allocation that holds an address, or null.
  Allocation* find(Word address);
  // Where an address lies, for a message.
  std::string describe(Word address) const;

 private:
  std::map<Word, Allocation> allocations_;
  // Of all devices, so that one's addresses mean nothing on another.
  static inline Word next_ = window(Space::kGlobal);
  Word used_ = 0;
};

}  // namespace simulator
