"""The hardware, and what a process uses of it. Linux only."""

import os
import platform
import re
from pathlib import Path

# Those that decide how fast int8 runs, on x86-64 and then on aarch64.
_INT8_INSTRUCTIONS = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimd", "asimddp", "i8mm")


def hardware() -> dict[str, object]:
    about = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", about)
    return {
        "processor": name[1] if name else platform.machine(),
        "instructions": [flag for flag in _INT8_INSTRUCTIONS if flag in about.split()],
        "instructions_capped_at": os.environ.get("ONEDNN_MAX_CPU_ISA"),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
    }


def cpu_s(pid: int) -> float:
    """The process's CPU time so far, in all its threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, *, peak: bool = False) -> int:
    """Resident memory; 0 for a process that has ended."""
    found = re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return round(int(found[1]) * 1024 / 1e6) if found else 0
