// libkiln's static objects, LLVM's among them, are never destroyed. A thread may still be compiling
// when another calls exit(), as Python does with its daemon threads.
//
// The library is linked with --wrap=__cxa_atexit, which sends each registration of a destructor
// here.

namespace kiln {

using Destructor = void(void* object);

Destructor destroy_iostream_init asm("_ZNSt8ios_base4InitD1Ev");
int register_destructor(Destructor* destroy, void* object,
                        void* library) asm("__real___cxa_atexit");
int skip_destructor(Destructor* destroy, void* object, void* library) asm("__wrap___cxa_atexit");

int skip_destructor(Destructor* destroy, void* object, void* library) {
  // These count the users of std::cout, which is flushed only when the last has gone.
  return destroy == destroy_iostream_init ? register_destructor(destroy, object, library) : 0;
}

}  // namespace kiln
