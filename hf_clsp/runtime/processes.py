"""This process's place in a launch, and how it leaves one, without importing torch."""

import atexit
import gc
import os
import signal
import sys
import threading
import time

_SECONDS_FOR_THE_FIRST, _SECONDS_TO_DISCONNECT = 15, 10


def is_first_process() -> bool:
    """Whether this is a lone process, or the one that speaks for its machine."""
    return os.environ.get("LOCAL_RANK", "0") in ("0", "-1")


def let_the_first_speak(status: int) -> None:
    """If the first process fails too, the launcher ends this one, which spares the user the same message twice."""
    if is_first_process():
        return
    # By default the signal would end it with its group open.
    usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit(status))
    try:
        time.sleep(_SECONDS_FOR_THE_FIRST)
    finally:
        signal.signal(signal.SIGTERM, usual)


def disconnect_at_exit(status: int) -> None:
    """End the threads that connect a launch's processes, before Python shuts down.

    A gloo thread that frees the last exchange's tensors during the shutdown aborts the whole process.
    """
    if not _is_connected():
        return
    # What is registered last runs first.
    atexit.register(_disconnect)
    if status:
        # The launcher ends the others once one has failed. This one is leaving already.
        atexit.register(signal.signal, signal.SIGTERM, signal.SIG_IGN)
        # Closing waits for open exchanges, which after a failure the others may never finish. The thread starts now,
        # since none can start during the exit.
        exiting = threading.Event()
        threading.Thread(target=_leave_in_time, args=(exiting, status), daemon=True).start()
        atexit.register(exiting.set)


def _is_connected() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())


def _disconnect() -> None:
    if _is_connected():
        sys.modules["torch.distributed"].destroy_process_group()
        # A trainer still refers to the group: from a cycle, and from the traceback of an error that nobody caught.
        for name in ("last_exc", "last_value", "last_traceback"):
            vars(sys).pop(name, None)
        gc.collect()


def _leave_in_time(exiting: threading.Event, status: int) -> None:
    exiting.wait()
    time.sleep(_SECONDS_TO_DISCONNECT)
    os._exit(status)
