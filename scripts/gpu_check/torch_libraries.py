"""Prints the folders of the shared libraries that PyTorch brings, as a search path."""

from pathlib import Path

import torch

package = Path(torch.__file__).parent
print(":".join(map(str, [package / "lib", *sorted(package.parent.glob("nvidia/*/lib"))])))
