import argparse
import tempfile
from pathlib import Path

from benchmarks import accounts, comparisons, families, features, release, rivals, scaling, stan

_MODULES = stan, release, rivals, families, features, comparisons, accounts, scaling
SECTIONS = {name: work for module in _MODULES for name, work in module.SECTIONS.items()}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Time bayesmeta. Keep the machine idle.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="the folder with data/ and reference/")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}")
    for name in arguments.sections or SECTIONS:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            SECTIONS[name](arguments.shared.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
