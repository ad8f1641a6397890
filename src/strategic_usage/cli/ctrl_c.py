"""Making Ctrl-C work while Numba compiles. An exception in one of LLVM's callbacks is lost, or breaks it."""

import signal
from _thread import interrupt_main
from threading import Timer
from traceback import walk_stack
from types import FrameType

_SECONDS_UNTIL_RETRY = 0.01


def hear_ctrl_c_while_compiling() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # Else whoever started us has a plan.
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(_: int, frame: FrameType | None) -> None:
    if not any(caller.f_globals.get("__package__") == "llvmlite.binding" for caller, _ in walk_stack(frame)):
        raise KeyboardInterrupt
    retry = Timer(_SECONDS_UNTIL_RETRY, interrupt_main)
    retry.daemon = True
    retry.start()
