#include "tuner/worker/serve.h"

int main() { return kiln::tuner::serve(); }
