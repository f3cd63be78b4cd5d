/* Every exported kernel's header has this same part. */
#ifndef KILN_EXPORTED_TYPES
#define KILN_EXPORTED_TYPES

typedef enum kiln_status {
  KILN_OK = 0,
  /* A pointer, a size or an option that does not fit the call. */
  KILN_ERROR_ARGUMENT = 4,
  /* A read or a scatter outside a tensor. It touched no foreign memory. */
  KILN_ERROR_OUT_OF_BOUNDS = 5,
  /* The processor or the GPU cannot run this code, or has failed. */
  KILN_ERROR_DEVICE = 7,
  /* Memory ran out, or a size is above its limit. */
  KILN_ERROR_RESOURCE = 8,
  /* The options' `interrupted` has ended a loop. */
  KILN_ERROR_INTERRUPTED = 11
} kiln_status;

/* Zero in any field is its default, and a null pointer stands for all the defaults. */
typedef struct kiln_options {
  /* How many threads a CPU kernel may use, the caller's included. */
  int threads;
  /* Scratch memory in place of the library's own, at any alignment, for one call at a time. */
  void* workspace;
  size_t workspace_bytes;
  /* The cudaStream_t on which a GPU kernel is queued. */
  void* stream;
  /* In place of the library's threads. It must call job(loop, 0) to job(loop, count - 1), once
     each, on any threads and in any order, and return when all have. No job waits for another. */
  void (*executor)(void* executor_data, int count, void (*job)(void* loop, int number), void* loop);
  void* executor_data;
  /* Called on the caller's thread at each step of a loop. Anything but 0 ends the call. */
  int (*interrupted)(void* interrupted_data);
  void* interrupted_data;
  /* Must be zero. */
  void* reserved[2];
} kiln_options;

/* Why this thread's latest failed call failed. The text lasts until the next call. */
const char* kiln_last_error(void);

#endif
