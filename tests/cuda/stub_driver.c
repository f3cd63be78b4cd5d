/* Answers as the CUDA toolkit's stub of libcuda does, which is there only to be linked against. */

enum { kStubLibrary = 34 };

int cuInit(unsigned flags) {
  (void)flags;
  return kStubLibrary;
}

int cuDriverGetVersion(int* version) {
  (void)version;
  return kStubLibrary;
}
