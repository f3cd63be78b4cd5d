#include "io/npy.h"

#include <kiln/io.h>

#include "io/npy_header.h"
#include "support/fail.h"

namespace kiln {
namespace io {

void check_npy_path(const std::string& path) {
  if (path.ends_with(".npz") || path.ends_with(".safetensors")) {
    fail(ErrorCode::argument, "cannot write {}: Kiln reads that format, but writes only .npy",
         path);
  }
}

void write_npy(OutputFile& file, const Buffer& array) {
  if (array.device() != Device::cpu()) {
    fail(ErrorCode::argument, "an array on a GPU cannot be saved: copy it to the host first");
  }
  const DType type = array.type() == bf16 ? f32 : array.type();
  if (type != array.type() || !array.dense()) {
    write_npy(file, Array::copy_of(array, type));
    return;
  }
  const std::string header = npy_header_text(element_type_of(type), array.shape());
  file.write(header.data(), header.size());
  file.write(array.data(), array.element_count() * size_of(type));
}

}  // namespace io

void save_array(const std::string& path, const Buffer& array) {
  io::check_npy_path(path);
  OutputFile file(path);
  io::write_npy(file, array);
  file.commit();
}

}  // namespace kiln
