#include "tuner/worker/server/serve.h"

int main() { return kiln::tuner::serve(); }
