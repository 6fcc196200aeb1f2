"""Every message goes to the logger `hf_clsp`, which prints to standard error unless the user says otherwise."""

import logging
import sys

from hf_clsp.runtime.processes import is_first_process


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Imported here, so that `import hf_clsp` loads nothing heavy.
        from tqdm import tqdm

        # A program that logs to the console itself would show the message twice.
        streams = [getattr(handler, "stream", None) for handler in logging.root.handlers]
        if not (logger.propagate and (sys.stderr in streams or sys.stdout in streams)):
            tqdm.write(self.format(record), file=sys.stderr)


logger = logging.getLogger("hf_clsp")
logger.setLevel(logger.level or logging.INFO)
logger.addFilter(lambda record: is_first_process())
logger.addHandler(_AboveProgressBars())
