"""The exports of annotation tools. Each module knows its tool's signature, answers and bookkeeping."""
