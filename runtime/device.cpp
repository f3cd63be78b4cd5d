#include <kiln/device.h>

namespace kiln {

std::string to_string(Device device) {
  return device.kind() == Device::Kind::cpu ? "cpu" : "cuda:" + std::to_string(device.ordinal());
}

}  // namespace kiln
