// The last error. These functions are weak, so that all the kernels of a program share one of each.
// Libraries of different releases may be linked together, so a weak name that ends in a number gets
// a new number when its meaning changes.
__attribute__((weak)) char* kiln_message_1(void) {
  static __thread char message[512];
  return message;
}

__attribute__((weak)) const char* kiln_last_error(void) { return kiln_message_1(); }
