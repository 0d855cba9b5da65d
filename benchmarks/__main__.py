"""Run the named benchmarks, or all of them, and print their tables as Markdown."""

import argparse
import ast
import importlib
import os
import platform
import sys
import time
import traceback
from pathlib import Path

from benchmarks.harness import BenchmarkSkipped


def list_benchmarks() -> dict[str, str]:
    """Every module or package that defines `run`, with its docstring's first line."""
    directory = Path(__file__).parent
    descriptions = {}
    for path in [*directory.glob("[a-z]*.py"), *directory.glob("[a-z]*/__init__.py")]:
        module = ast.parse(path.read_bytes())
        if any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in module.body):
            name = path.stem if path.parent == directory else path.parent.name
            descriptions[name] = (ast.get_docstring(module) or "").partition("\n")[0]
    return dict(sorted(descriptions.items()))


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    processor = names[0] if names else platform.machine()
    return f"{processor}; cores: {cores}; {platform.system()}; Python {platform.python_version()}"


def main() -> int:
    descriptions = list_benchmarks()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"  {name:14}{description}" for name, description in descriptions.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--quick", action="store_true", help="small inputs: a check, not a result")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(descriptions):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; see --help")

    print(f"{describe_machine()}{'; quick sizes' * arguments.quick}\n")
    status = 0
    for name in arguments.names or descriptions:
        start = time.perf_counter()
        try:
            for table in importlib.import_module(f"benchmarks.{name}").run(arguments.quick):
                print(table.to_markdown(), flush=True)
            print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
        except BenchmarkSkipped as reason:
            print(f"{name}: skipped, {reason}", file=sys.stderr)
            status |= bool(arguments.names)
        except Exception:  # one broken benchmark must not stop the others
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
