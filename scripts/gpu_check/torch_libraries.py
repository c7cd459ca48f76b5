"""Prints the folders of the shared libraries that PyTorch brings, as a search path."""

import importlib.util
import sys
from pathlib import Path

# Importing it would take seconds.
found = importlib.util.find_spec("torch")
if found is None or found.origin is None:
    sys.exit(1)
package = Path(found.origin).parent
print(":".join(map(str, [package / "lib", *sorted(package.parent.glob("nvidia/*/lib"))])))
