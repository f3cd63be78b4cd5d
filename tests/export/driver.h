// For the C programs that batch.cpp writes. Arrays come from files, and end at an inaccessible
// page.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef ON_GPU
#include <cuda_runtime_api.h>
#endif

static inline void* guarded(size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t length = (bytes + page - 1) / page * page;
  char* pages =
      (char*)mmap(NULL, length + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + length, page, PROT_NONE) != 0) abort();
  return pages + length - bytes;
}

static inline void* room(size_t bytes) {
#ifdef ON_GPU
  void* memory = NULL;
  if (bytes > 0 && cudaMalloc(&memory, bytes) != cudaSuccess) abort();
  return memory;
#else
  return guarded(bytes);
#endif
}

static inline void* load(const char* path, size_t bytes) {
  void* memory = guarded(bytes);
  FILE* file = fopen(path, "rb");
  if (file == NULL || fread(memory, 1, bytes, file) != bytes || fclose(file) != 0) abort();
#ifdef ON_GPU
  void* copy = room(bytes);
  if (bytes > 0 && cudaMemcpy(copy, memory, bytes, cudaMemcpyDefault) != cudaSuccess) abort();
  memory = copy;
#endif
  return memory;
}

static inline void save(const char* path, const void* memory, size_t bytes) {
#ifdef ON_GPU
  void* copy = guarded(bytes);
  if (bytes > 0 && cudaMemcpy(copy, memory, bytes, cudaMemcpyDefault) != cudaSuccess) abort();
  memory = copy;
#endif
  FILE* file = fopen(path, "wb");
  if (file == NULL || fwrite(memory, 1, bytes, file) != bytes || fclose(file) != 0) abort();
}

static inline void require(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%d: %s\n", (int)status, kiln_last_error());
  exit(1);
}
