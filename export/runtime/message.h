// These are weak, so that all the kernels of a program share one of each. A name that ends in a
// number gets a new number when what it stands for changes, since libraries of any age may meet.
__attribute__((weak)) char* kiln_message_1(void) {
  static __thread char message[512];
  return message;
}

__attribute__((weak)) const char* kiln_last_error(void) { return kiln_message_1(); }
