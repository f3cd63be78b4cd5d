// Allocating, copying and filling memory. Each call waits for no more than the driver promises.

#include <fmt/core.h>

#include "tests/simulator/driver/state.h"

namespace simulator {
namespace {

constexpr Word kTransferNanoseconds = 1500;

DevicePointer address_of(const void* pointer) { return reinterpret_cast<DevicePointer>(pointer); }
uint8_t* on_host(DevicePointer address) { return reinterpret_cast<uint8_t*>(address); }

bool on_device(DevicePointer address) { return address >= window(Space::kGlobal); }
bool pageable(State& state, DevicePointer address) {
  return !on_device(address) && !state.machine.memory.find(address);
}

Bytes allocated(State& state, DevicePointer address, Word size) {
  GlobalMemory& memory = state.machine.memory;
  const Allocation* allocation = memory.find(address);
  if (!allocation || !allocation->holds(address, size)) {
    throw Fault{kInvalidValue, fmt::format("out of bounds: a transfer of {} bytes at {}", size,
                                           memory.describe(address))};
  }
  return allocation->bytes + (address - allocation->start);
}

void spend_time(State& state, Word bytes) {
  state.clock += kTransferNanoseconds + bytes / state.machine.architecture->gigabytes_a_second;
}

enum class Side { kHost, kDevice, kEither };

void check_side(State& state, DevicePointer address, Word size, Side side) {
  require(address != 0 && !(side == Side::kHost && on_device(address)));
  if (side == Side::kDevice || !pageable(state, address)) allocated(state, address, size);
}

// Without a stream, it is one of the calls that are named as if they were synchronous.
Status copy(DevicePointer to, Side to_side, DevicePointer from, Side from_side, Word size,
            std::optional<Handle> given_stream = std::nullopt) {
  return call([&](State& state) {
    if (size == 0) return;
    check_side(state, to, size, to_side);
    check_side(state, from, size, from_side);
    const Handle stream = given_stream.value_or(kLegacyStream);
    const bool capturing = state.stream(stream).capturing();

    // Pageable memory is staged before the call returns, but reaches the device later.
    const bool stages = pageable(state, from) && !capturing;
    if (stages && !given_stream) state.finish_stream(stream);
    std::vector<uint8_t> staged;
    if (stages) staged.assign(on_host(from), on_host(from) + size);

    state.submit(stream, [=, &state, staged = std::move(staged)] {
      const Bytes source = on_device(from) ? allocated(state, from, size) : Bytes{on_host(from)};
      const Bytes target = on_device(to) ? allocated(state, to, size) : Bytes{on_host(to)};
      std::memmove(target.data, stages ? staged.data() : source.data, size);
      if (target.poison && source.poison) std::memmove(target.poison, source.poison, size);
      if (target.poison && !source.poison) std::memset(target.poison, 0, size);
      spend_time(state, 2 * size);
    });
    const bool involves_host = !on_device(to) || (!on_device(from) && !stages);
    if (given_stream ? pageable(state, to) && !capturing : involves_host)
      state.finish_stream(stream);
  });
}

template <class T>
Status fill(DevicePointer to, T value, size_t count, Handle stream) {
  return call([&](State& state) {
    if (count == 0) return;
    require(to % sizeof(T) == 0 && count <= GlobalMemory::kCapacity);
    const Word size = count * sizeof(T);
    allocated(state, to, size);
    state.submit(stream, [=, &state] {
      const Bytes target = allocated(state, to, size);
      std::fill_n(reinterpret_cast<T*>(target.data), count, value);
      std::memset(target.poison, 0, size);
      spend_time(state, size);
    });
  });
}

Status release(DevicePointer address, bool from_host) {
  return call([&](State& state) {
    if (address == 0) return;
    const Allocation* allocation = state.machine.memory.find(address);
    require(allocation && allocation->start == address && allocation->on_host == from_host);
    state.process.check_unsafe("freeing memory");
    state.finish_all();
    state.machine.memory.free(*allocation);
  });
}

}  // namespace

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
  return call([&](State& state) {
    output(total) = GlobalMemory::kCapacity;
    output(free) = *total - state.machine.memory.used();
  });
}

Status cuMemAlloc_v2(DevicePointer* pointer, size_t size) {
  return call([&](State& state) {
    require(pointer && size > 0);
    state.process.check_unsafe("allocating memory");
    *pointer = state.machine.memory.allocate(size).start;
  });
}

Status cuMemAllocHost_v2(void** pointer, size_t size) {
  return call([&](State& state) {
    require(pointer && size > 0);
    state.process.check_unsafe("allocating memory");
    *pointer = state.machine.memory.allocate(size, true).bytes.data;
  });
}

Status cuMemHostAlloc(void** pointer, size_t size, unsigned) {
  return cuMemAllocHost_v2(pointer, size);
}
Status cuMemFree_v2(DevicePointer pointer) { return release(pointer, false); }
Status cuMemFreeHost(void* pointer) { return release(address_of(pointer), true); }

Status cuMemGetAddressRange_v2(DevicePointer* start, size_t* size, DevicePointer pointer) {
  return call([&](State& state) {
    const Allocation* allocation = state.machine.memory.find(pointer);
    require(allocation, kNotFound);
    if (start) *start = allocation->start;
    if (size) *size = allocation->size;
  });
}

Status cuPointerGetAttribute(void* value, int attribute, DevicePointer pointer) {
  return call(Needs::kInit, [&](State& current) {
    auto& devices = current.process.devices;
    const auto owner = std::ranges::find_if(
        devices, [&](State& device) { return device.machine.memory.find(pointer) != nullptr; });
    require(owner != devices.end() && value);
    const Allocation* allocation = owner->machine.memory.find(pointer);
    const auto give = [&](auto result) { std::memcpy(value, &result, sizeof result); };
    switch (attribute) {
      case 1: return give(kPrimaryContext + owner->ordinal);
      case 2: return give(allocation->on_host ? 1 : 2);  // The kind of memory.
      case 3: return give(pointer);                      // As the device sees it.
      case 4: require(allocation->on_host); return give(pointer);
      case 8: return give(0);  // Whether it is managed.
      case 9: return give(owner->ordinal);
      case 11: return give(allocation->start);
      case 12: return give(allocation->size);
      default:
        throw Fault{kInvalidValue, fmt::format("pointer attribute {} is not simulated", attribute)};
    }
  });
}

Status cuMemcpy(DevicePointer to, DevicePointer from, size_t size) {
  return copy(to, Side::kEither, from, Side::kEither, size);
}
Status cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t size) {
  return copy(to, Side::kDevice, address_of(from), Side::kHost, size);
}
Status cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t size) {
  return copy(address_of(to), Side::kHost, from, Side::kDevice, size);
}
Status cuMemcpyDtoD_v2(DevicePointer to, DevicePointer from, size_t size) {
  return copy(to, Side::kDevice, from, Side::kDevice, size);
}
Status cuMemcpyAsync(DevicePointer to, DevicePointer from, size_t size, Handle stream) {
  return copy(to, Side::kEither, from, Side::kEither, size, stream);
}
Status cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t size, Handle stream) {
  return copy(to, Side::kDevice, address_of(from), Side::kHost, size, stream);
}
Status cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t size, Handle stream) {
  return copy(address_of(to), Side::kHost, from, Side::kDevice, size, stream);
}
Status cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t size, Handle stream) {
  return copy(to, Side::kDevice, from, Side::kDevice, size, stream);
}

Status cuMemsetD8_v2(DevicePointer to, uint8_t value, size_t count) {
  return fill(to, value, count, kLegacyStream);
}
Status cuMemsetD16_v2(DevicePointer to, uint16_t value, size_t count) {
  return fill(to, value, count, kLegacyStream);
}
Status cuMemsetD32_v2(DevicePointer to, uint32_t value, size_t count) {
  return fill(to, value, count, kLegacyStream);
}
Status cuMemsetD8Async(DevicePointer to, uint8_t value, size_t count, Handle stream) {
  return fill(to, value, count, stream);
}
Status cuMemsetD16Async(DevicePointer to, uint16_t value, size_t count, Handle stream) {
  return fill(to, value, count, stream);
}
Status cuMemsetD32Async(DevicePointer to, uint32_t value, size_t count, Handle stream) {
  return fill(to, value, count, stream);
}

}  // namespace simulator
