// Daemon threads that are inside this module while the interpreter exits.
#include <unistd.h>
#include <unwind.h>

#include "bindings/function.h"
#include "phi/core/housekeeping.h"

// Python ends such a thread by unwinding it when it next asks for the GIL, which any call into
// Python may do. Our destructors would then free Python objects without the GIL. The unwinder asks
// the personality routine about each frame before it runs any of them, so the linker's --wrap puts
// ours first, and the thread sleeps there, as it does by itself from Python 3.14 on.
extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                                _Unwind_Exception*, _Unwind_Context*);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind,
                                                _Unwind_Exception* thrown, _Unwind_Context* frame) {
  while (actions & _UA_FORCE_UNWIND) pause();
  return __real___gxx_personality_v0(version, actions, kind, thrown, frame);
}

}  // extern "C"

PHI_BINDINGS(/*module*/) {
  constexpr int kLongestWaitInSeconds = 5;
  Py_AtExit([] { phi::WaitForRunningKernels(kLongestWaitInSeconds); });
}
