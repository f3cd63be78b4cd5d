#include "tuner/worker/server/serve.h"

int main(int count, char** arguments) { return kiln::tuner::serve(count > 1 ? arguments[1] : ""); }
