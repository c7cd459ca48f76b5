"""Whether PyTorch can work on the device."""

import torch

from gpu_check.peers import give_up


def need_device(device: str) -> None:
    if device != "cuda":
        return
    if not torch.cuda.is_available():
        give_up(f"PyTorch {torch.__version__} cannot use this driver")
    major, minor = torch.cuda.get_device_capability()
    oldest = min(int(name.split("_")[1].rstrip("af")) for name in torch.cuda.get_arch_list())
    if 10 * major + minor < oldest:
        give_up(f"PyTorch {torch.__version__} is not built for a card as old as this")
