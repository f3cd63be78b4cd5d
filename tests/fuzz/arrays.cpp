// A .npy, .npz or .safetensors file. The seeds decide which of them a run explores.
#include <kiln/io.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "tests/fuzz/target.h"

void kiln::fuzz::read(std::string_view bytes) {
  static const int file = memfd_create("arrays", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  expect(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == ssize(bytes),
         "the file cannot be written");

  for (const StoredArray& stored : list_arrays(path)) {
    const Array array = load_array(path, {.name = stored.name});
    expect(array.type() == stored.type && array.shape() == stored.shape,
           "an array is not as it was listed");
    load_array(path, {.type = f64, .name = stored.name});
  }
}
