// What the launches of a kernel with loops need. ir/repeat.h says how a loop moves its buffers.

static kiln_status copy_unless_there(const Call* call, void* target, const void* source,
                                     int64_t bytes) {
  if (target == source || bytes <= 0) return KILN_OK;
  return checked(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream_of(call)),
                 "copy what a loop carries");
}

inline void* next_buffer(void* current, void* last, void* spare, int64_t count) {
  return current != last && (current == spare || count % 2 == 1) ? last : spare;
}

// Waits for the step, to learn whether it was the last. `until` is its flag, on the GPU.
inline kiln_status read_until(const Call* call, const Addresses* addresses, const void* until,
                              bool* has_ended) {
  unsigned char flag = 0;
  int fault = 0;
  KILN_TRY(copy(call, &flag, until, sizeof flag));
  if (kCanFault) KILN_TRY(copy(call, &fault, addresses->fault, sizeof fault));
  *has_ended = flag != 0;
  return check_fault(fault);
}

// What has been queued still uses the caller's arrays, so an interrupted call waits for it.
static kiln_status end_if_interrupted(const Call* call) {
  if (!is_interrupted(call->options)) return KILN_OK;
  KILN_TRY(wait_for(call));
  return check_fault(kInterrupted);
}
